"""The suite as base has it, as head has it and as the working tree has it, each laid into both commits."""

import filecmp
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kernelwatch.builds.configurations import Configuration
from kernelwatch.builds.working_tree import WorkingTree

_LARGEST_COPY = 2**20
_MOST_SHARED_ENTRIES = 500  # of one ignored folder
_DEFINITIONS = (".py", ".yaml", ".yml")
# A kernel's source that lies in the suite is code under test, so each commit keeps its own.
KERNEL_SOURCES = (".cl", ".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp")


class PlacedSuite(NamedTuple):
    """One version of the suite, for one side."""

    suite: Path
    view: Path | None = None  # in the working tree's place: the commit's files, and the shared ones


class SuiteVersions(NamedTuple):
    """Each version of the suite, placed once for base and once for head; see `suite_resolution.Suites`."""

    primary: Sequence[PlacedSuite]
    edited: Sequence[PlacedSuite] | None = None
    later: Sequence[PlacedSuite] | None = None


def suite_versions(
    config: Configuration, commits: Sequence[str], tree: WorkingTree | None, scratch: Sequence[Path]
) -> SuiteVersions:
    """Lays out the versions of the suite that are needed. `scratch` has an empty folder for each side."""
    current = Path(config.benchmark_dir).resolve()
    if not tree:
        return SuiteVersions([PlacedSuite(current)] * 2)

    def laid_out(suite: Path, place: Path | None, name: str) -> list[PlacedSuite]:
        shared = list(tree.shared(with_later=suite == current, suite=place))
        return [_lay_out(tree, side, suite, place, scratch[side] / name, shared) for side in (0, 1)]

    def of_working_tree() -> list[PlacedSuite]:
        return laid_out(
            current, current.relative_to(tree.root) if tree.root in current.parents else None, "tree"
        )

    places = _places_at(config, commits)
    if not places[0] or not places[1] or not config.is_per_commit:
        return SuiteVersions(of_working_tree())
    old, new = tree.checkouts[0] / places[0], tree.checkouts[1] / places[1]
    if not (old / "__init__.py").is_file():
        return SuiteVersions(of_working_tree())
    is_a_commits = _are_alike(old, current) or _are_alike(new, current)
    if _are_alike(old, new):  # whoever has other benchmarks in the working tree means them to be used
        return SuiteVersions(laid_out(old, places[0], "base") if is_a_commits else of_working_tree())
    edited = laid_out(new, places[1], "head") if (new / "__init__.py").is_file() else None
    return SuiteVersions(
        laid_out(old, places[0], "base"), edited, None if is_a_commits else of_working_tree()
    )


def _places_at(config: Configuration, commits: Sequence[str]) -> list[Path | None]:
    """Where the suite lies in each commit, if it is a folder of theirs. The change may have moved it."""
    named = [str(each.get("benchmark_dir", "benchmarks")) for each in map(config.at, commits) if each]
    places = [
        config.in_repository(each) for each in (named if len(set(named)) > 1 else [config.benchmark_dir] * 2)
    ]
    return [place if place and place.name else None for place in places]


def _are_alike(committed: Path, other: Path) -> bool:
    """Whether two suites are the same. A data file that only one has may be git-ignored, and is no edit."""
    in_commit, in_other = set(_files_in(committed)), set(_files_in(other))
    if any(name.suffix in _DEFINITIONS for name in in_commit ^ in_other):
        return False
    shared = (name for name in in_commit & in_other if name.suffix not in (*KERNEL_SOURCES, ".md"))
    return all(filecmp.cmp(committed / name, other / name, shallow=False) for name in shared)


def _files_in(folder: Path) -> Iterator[Path]:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return (name for name in names if not any(part.startswith((".", "__pycache__")) for part in name.parts))


def _lay_out(
    tree: WorkingTree, side: int, suite: Path, place: Path | None, view: Path, shared: Sequence[Path]
) -> PlacedSuite:
    """A tree of links to the commit, with a copy of the suite in it, so that relative paths keep working."""
    view.symlink_to(tree.checkouts[side])
    _writable(view, Path("any"))
    if place:
        _copy_suite(tree, suite, place, view)
        required = _required_from(view / place)
        for name in _files_in(tree.checkouts[side] / place):
            if name.suffix in KERNEL_SOURCES or name in required:
                _writable(view, place / name).unlink(missing_ok=True)
                shutil.copy(tree.checkouts[side] / place / name, view / place / name)
        # The suite is the same for both sides, with its data that has yet to be added.
        data = (Path(name) for name in tree.untracked if not name.endswith((*_DEFINITIONS, *KERNEL_SOURCES)))
        shared = [*shared, *(name for name in data if name.is_relative_to(place))]
    for name in shared:
        if not os.path.lexists(view / name):
            leads_to_commit = (tree.root / name).is_symlink() and tree.is_committed(
                (tree.root / name).resolve()
            )
            if leads_to_commit:
                _link(tree, view, name, (tree.root / name).resolve())
            else:
                _share(tree, view, name)
    return PlacedSuite(view / place if place else suite, view)


def _share(tree: WorkingTree, view: Path, name: Path) -> None:
    """Puts an uncommitted path in the view. Small files are copied, so a side's writes stay private."""
    waiting, entries_left = [name], _MOST_SHARED_ENTRIES
    for each in waiting:
        source = tree.root / each
        is_copyable = not source.is_symlink() and not each.name.startswith(".") and os.access(source, os.R_OK)
        if (
            is_copyable
            and source.is_dir()
            and len(members := [entry.name for entry in source.iterdir()]) <= entries_left
        ):
            _writable(view, each).mkdir(exist_ok=True)
            waiting += [each / member for member in members]
            entries_left = 0 if "pyvenv.cfg" in members else entries_left - len(members)
        elif is_copyable and source.is_file() and _is_small_data(source):
            shutil.copy2(source, _writable(view, each))
        else:
            _link(tree, view, each, None)


def _is_small_data(file: Path) -> bool:
    """Whether to copy the file. A binary is linked, so that loading one built by hand is noticed."""
    return (
        file.stat().st_size <= _LARGEST_COPY and not os.access(file, os.X_OK) and ".so" not in file.suffixes
    )


def _required_from(suite: Path) -> set[Path]:
    """The suite's own modules that a timing class takes its kernels from."""
    pattern = rb"""\.require\(\s*["']%b\.([\w.]+)["']""" % re.escape(os.fsencode(suite.name))
    sources = (suite / name for name in _files_in(suite) if name.suffix == ".py")
    modules = (os.fsdecode(each) for source in sources for each in re.findall(pattern, source.read_bytes()))
    return {Path(f"{module.replace('.', '/')}.py") for module in modules}


def _copy_suite(tree: WorkingTree, suite: Path, place: Path, view: Path) -> None:
    def copy(source: str, target: str) -> None:
        is_data = suite == tree.root / place and not source.endswith(_DEFINITIONS)
        if is_data and Path(source).stat().st_size > _LARGEST_COPY:
            Path(target).symlink_to(source)
        else:
            shutil.copy2(source, target)

    def ignored(folder: str, names: list[str]) -> list[str]:
        kept = [name for name in names if name != "__pycache__" and Path(folder, name) not in tree.excluded]
        links.extend(filter(Path.is_symlink, (Path(folder, name) for name in kept)))
        return list(set(names).difference(kept))

    links: list[Path] = []
    _writable(view, place).unlink(missing_ok=True)
    shutil.copytree(suite, view / place, symlinks=True, ignore=ignored, copy_function=copy)
    for link in links:
        name = place / link.relative_to(suite)
        _link(tree, view, name, Path(os.path.normpath(tree.root / name.parent / link.readlink())))


def _link(tree: WorkingTree, view: Path, name: Path, target: Path | None) -> None:
    """Symlinks `name` to the side's version of `target` or, without one, to the working tree's `name`."""
    if target and target.is_relative_to(tree.root):
        target = Path(os.path.relpath(target, tree.root / name.parent))
    (link := _writable(view, name)).unlink(missing_ok=True)
    link.symlink_to(target or tree.root / name)


def _writable(root: Path, place: Path) -> Path:
    """`root / place`, with each folder above it a real one, so that writing there changes no checkout."""
    for folder in (root / parent for parent in reversed(place.parents)):
        entries = list(folder.resolve().iterdir()) if folder.is_symlink() and folder.is_dir() else []
        if not folder.is_dir() or folder.is_symlink():
            folder.unlink(missing_ok=True)
            folder.mkdir()
        for entry in entries:
            (folder / entry.name).symlink_to(entry)
    return root / place
