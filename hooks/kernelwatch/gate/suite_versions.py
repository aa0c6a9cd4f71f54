"""The suite as base has it, as head has it and as the working tree has it, each laid into both commits."""

import filecmp
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kernelwatch.builds.configurations import Configuration
from kernelwatch.builds.working_tree import WorkingTree
from kernelwatch.config.project import NO_BENCHMARKS
from kernelwatch.gate.suite_layout import (
    DEFINITIONS,
    KERNEL_SOURCES,
    PlacedSuite,
    SuiteVersion,
    files_in,
    lay_out,
)
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.existing_suites import ExistingSuites
from kernelwatch.suites.existing import places_of


class SuiteVersions(NamedTuple):
    """Each version of the suite, placed once for base and once for head; see `suite_resolution.Suites`."""

    primary: Sequence[PlacedSuite]
    edited: Sequence[PlacedSuite] | None = None
    later: Sequence[PlacedSuite] | None = None
    places: tuple[str, ...] = ()  # of the tests and scripts


def suite_versions(
    config: Configuration,
    existing: ExistingSuites,
    commits: Sequence[str],
    tree: WorkingTree | None,
    scratch: Sequence[Path],
) -> SuiteVersions:
    """Lays out the versions of the suite that are needed. `scratch` has an empty folder for each side."""
    folder = Path(config.benchmark_dir).resolve()
    if not tree:
        if existing:
            raise BadInputError("tests and scripts can be compared only in a git checkout of the project")
        return SuiteVersions([PlacedSuite(folder)] * 2)
    places = places_of(existing, [tree.root, *tree.checkouts])
    is_in_tree = tree.root in folder.parents and folder != NO_BENCHMARKS
    current = SuiteVersion(tree.root, folder, folder.relative_to(tree.root) if is_in_tree else None, places)

    def laid_out(version: SuiteVersion | None, name: str) -> list[PlacedSuite] | None:
        if not version:
            return None
        shared = list(tree.shared(with_later=version is current, suite=version.place))
        return [lay_out(tree, tree.checkouts[side], version, scratch[side] / name, shared) for side in (0, 1)]

    primary, edited, later = _choose(config, existing, commits, tree, current)
    placed = laid_out(primary, "tree" if primary is current else "base")
    assert placed
    return SuiteVersions(placed, laid_out(edited, "head"), laid_out(later, "tree"), places)


def _choose(
    config: Configuration,
    existing: ExistingSuites,
    commits: Sequence[str],
    tree: WorkingTree,
    current: SuiteVersion,
) -> tuple[SuiteVersion, SuiteVersion | None, SuiteVersion | None]:
    def of_commit(checkout: Path, place: Path | None) -> SuiteVersion | None:
        if place and (checkout / place / "__init__.py").is_file():
            return SuiteVersion(checkout, checkout / place, place, current.places)
        if any((checkout / entry.path).exists() for entry in existing.entries):
            return SuiteVersion(checkout, NO_BENCHMARKS if place else current.suite, None, current.places)
        return None

    places = _places_at(config, commits) if current.suite != NO_BENCHMARKS else [None, None]
    old, new = map(of_commit, tree.checkouts, places if all(places) else [None, None])
    if not old or not config.is_per_commit:
        return current, None, None
    is_edited = not (new and _are_alike(old, new))
    if not is_edited and new and not any(_have_one_folder(each, current) for each in (old, new)):
        return current, None, None  # whoever has other benchmarks in the working tree means them to be used
    is_a_commits = any(each and _are_alike(each, current) for each in (old, new))
    return old, new if is_edited else None, None if is_a_commits else current


def _places_at(config: Configuration, commits: Sequence[str]) -> list[Path | None]:
    """Where the suite lies in each commit, if it is a folder of theirs. The change may have moved it."""
    named = [str(each.get("benchmark_dir", "benchmarks")) for each in map(config.at, commits) if each]
    places = [
        config.in_repository(each) for each in (named if len(set(named)) > 1 else [config.benchmark_dir] * 2)
    ]
    return [place if place and place.name else None for place in places]


def _are_alike(committed: SuiteVersion, other: SuiteVersion) -> bool:
    return _have_one_folder(committed, other) and all(
        _hold_the_same(committed.root / place, other.root / place) for place in committed.places
    )


def _have_one_folder(committed: SuiteVersion, other: SuiteVersion) -> bool:
    return _hold_the_same(committed.suite, other.suite)


def _hold_the_same(committed: Path, other: Path) -> bool:
    """A data file that only one has may be git-ignored, and is no edit."""
    if committed.is_file() or other.is_file():
        return committed.is_file() and other.is_file() and filecmp.cmp(committed, other, shallow=False)
    in_commit, in_other = set(files_in(committed)), set(files_in(other))
    if any(name.suffix in DEFINITIONS for name in in_commit ^ in_other):
        return False
    shared = (name for name in in_commit & in_other if name.suffix not in (*KERNEL_SOURCES, ".md"))
    return all(filecmp.cmp(committed / name, other / name, shallow=False) for name in shared)
