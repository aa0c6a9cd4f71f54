"""Laying one version of the suite into a private view of a commit, or of the working tree."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kernelwatch.builds.working_tree import WorkingTree, harness_folders
from kernelwatch.config.project import NO_BENCHMARKS
from kernelwatch.model.existing_suites import ExistingSuites
from kernelwatch.suites.existing import places_of

DEFINITIONS = (".py", ".yaml", ".yml")
# A kernel's source that lies in the suite is code under test, so each commit keeps its own.
KERNEL_SOURCES = (".cl", ".cu", ".cuh", ".c", ".cc", ".cpp", ".h", ".hpp")


class _CopyLimits(NamedTuple):
    """For one file or folder that git does not track. The rest is linked."""

    file_bytes: int
    total_bytes: int
    entries: int
    copies_hidden: bool


_FOR_BENCHMARKS = _CopyLimits(2**20, 2**29, 500, copies_hidden=False)
# These may overwrite their earlier plots and tables, wherever those lie.
_FOR_TESTS_AND_SCRIPTS = _CopyLimits(2**26, 2**27, 2000, copies_hidden=True)


class SuiteVersion(NamedTuple):
    """The suite as a commit or the working tree has it."""

    root: Path
    suite: Path = NO_BENCHMARKS  # asv's benchmark folder
    place: Path | None = None  # of that folder in the repository, if it lies there
    places: Sequence[str] = ()  # of the tests and scripts


class PlacedSuite(NamedTuple):
    """One version of the suite, for one side."""

    suite: Path
    view: Path | None = None  # in the working tree's place: the commit's files, and the shared ones


def lay_out_existing(
    existing: ExistingSuites, root: Path, checkout: Path | None, view: Path, *excluded: Path | str
) -> ExistingSuites:
    """The working tree's tests and scripts, in a private view of a commit, or else of that tree."""
    tree = WorkingTree(root, [checkout] if checkout else [], harness_folders(root, *excluded), is_head=False)
    version = SuiteVersion(root, places=places_of(existing, [root]))
    lay_out(tree, checkout, version, view, list(tree.shared(with_later=True, suite=None)))
    if not checkout and (root / ".git").exists():  # a script may ask git for the commit
        (view / ".git").symlink_to(root / ".git")
    return replace(existing, root=str(view), places=tuple(version.places))


def files_in(folder: Path) -> Iterator[Path]:
    names = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return (name for name in names if not any(part.startswith((".", "__pycache__")) for part in name.parts))


def lay_out(
    tree: WorkingTree, checkout: Path | None, version: SuiteVersion, view: Path, shared: Sequence[Path]
) -> PlacedSuite:
    """A tree of links to the commit, with a copy of the suite in it, so that relative paths keep working."""
    if checkout:
        view.symlink_to(checkout)
    _writable(view, Path("any"))
    limits = _FOR_TESTS_AND_SCRIPTS if version.places else _FOR_BENCHMARKS
    sources = {Path(each): version.root / each for each in version.places}
    for place, source in (sources | ({version.place: version.suite} if version.place else {})).items():
        _copy_suite(tree, source, place, view, limits.file_bytes)
        required = _required_from(view / place) if place == version.place else ()
        for name in files_in(checkout / place) if checkout else ():
            if checkout and (name.suffix in KERNEL_SOURCES or name in required):
                _writable(view, place / name).unlink(missing_ok=True)
                shutil.copy(checkout / place / name, view / place / name)
        # The suite is the same for both sides, with its data that has yet to be added.
        data = (Path(name) for name in tree.untracked if not name.endswith((*DEFINITIONS, *KERNEL_SOURCES)))
        shared = [*shared, *(name for name in data if name.is_relative_to(place))]
    for name in shared:
        if not os.path.lexists(view / name):
            leads_to_commit = (tree.root / name).is_symlink() and tree.is_committed(
                (tree.root / name).resolve()
            )
            if leads_to_commit:
                _link(tree, view, name, (tree.root / name).resolve())
            else:
                _share(tree, view, name, limits)
    return PlacedSuite(view / version.place if version.place else version.suite, view)


def _share(tree: WorkingTree, view: Path, name: Path, limits: _CopyLimits) -> None:
    """Puts an uncommitted path in the view. What fits the limits is copied, so writes stay private."""
    waiting, entries_left, bytes_left = [name], limits.entries, limits.total_bytes
    for each in waiting:
        source = tree.root / each
        is_copyable = not source.is_symlink() and os.access(source, os.R_OK)
        is_copyable &= limits.copies_hidden or not each.name.startswith(".")
        members = [entry.name for entry in source.iterdir()] if is_copyable and source.is_dir() else None
        if members is not None and (len(members) <= entries_left or (limits.copies_hidden and each == name)):
            _writable(view, each).mkdir(exist_ok=True)
            waiting += [each / member for member in members]
            entries_left -= len(members)
            if "pyvenv.cfg" in members or entries_left < 0:
                entries_left = bytes_left = 0
        elif is_copyable and _is_data(source) and source.stat().st_size <= min(limits.file_bytes, bytes_left):
            shutil.copy2(source, _writable(view, each))
            bytes_left -= source.stat().st_size
        else:
            _link(tree, view, each, None)


def _is_data(file: Path) -> bool:
    """A binary is linked, so that loading one built by hand is noticed."""
    return file.is_file() and not os.access(file, os.X_OK) and ".so" not in file.suffixes


def _required_from(suite: Path) -> set[Path]:
    """The suite's own modules that a timing class takes its kernels from."""
    pattern = rb"""\.require\(\s*["']%b\.([\w.]+)["']""" % re.escape(os.fsencode(suite.name))
    sources = (suite / name for name in files_in(suite) if name.suffix == ".py")
    modules = (os.fsdecode(each) for source in sources for each in re.findall(pattern, source.read_bytes()))
    return {Path(f"{module.replace('.', '/')}.py") for module in modules}


def _copy_suite(tree: WorkingTree, suite: Path, place: Path, view: Path, largest_copy: int) -> None:
    def copy(source: str, target: str) -> None:
        is_data = suite == tree.root / place and not source.endswith(DEFINITIONS)
        if is_data and Path(source).stat().st_size > largest_copy:
            Path(target).symlink_to(source)
        else:
            shutil.copy2(source, target)

    def ignored(folder: str, names: list[str]) -> list[str]:
        kept = [name for name in names if name != "__pycache__" and Path(folder, name) not in tree.excluded]
        links.extend(filter(Path.is_symlink, (Path(folder, name) for name in kept)))
        return list(set(names).difference(kept))

    links: list[Path] = []
    if (target := _writable(view, place)).is_dir() and not target.is_symlink():  # tests lie in it
        shutil.rmtree(target)
    target.unlink(missing_ok=True)
    if suite.is_dir():
        shutil.copytree(suite, target, symlinks=True, ignore=ignored, copy_function=copy)
    elif suite.exists():
        shutil.copy2(suite, target)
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
