"""Two commits, built and ready to be measured under each version of the suite."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from kernelwatch.builds.checkouts import edited_between, hide_from_git
from kernelwatch.builds.commit_build import CommitBuild
from kernelwatch.builds.configurations import Configuration
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.installed_modules import modules_in, project_distributions, project_modules
from kernelwatch.builds.pair import build_pair
from kernelwatch.builds.snapshots import is_snapshot
from kernelwatch.builds.two_environments import differing_packages
from kernelwatch.builds.working_tree import WorkingTree, harness_folders, working_tree_root
from kernelwatch.builds.workspace import Workspace
from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.files import Files
from kernelwatch.gate.confinement import TreeGuard
from kernelwatch.gate.report.markdown import REPORTS_FOLDER
from kernelwatch.gate.suite_layout import PlacedSuite
from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.gate.suite_versions import suite_versions
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import PLAIN_RUNTIME
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.errors import NotComparableError
from kernelwatch.system.locks import locked

_ROLES = ("base", "head")
_MEMORY_SHARE = 0.45  # of the host and of the device, for each side


class CommitPair(NamedTuple):
    suites: Suites
    sources: dict[str, list[str]]  # by role, where its modules are loaded from
    notes: list[str]
    change: Change


@contextmanager
def open_pair(
    environment: BuildEnvironment,
    base: str,
    head: str,
    config: Configuration | None = None,
    base_environment: BuildEnvironment | None = None,
) -> Iterator[CommitPair]:
    """Builds both commits. Raises NotComparableError if one fails or, on exit, read the working tree.

    With `base_environment`, only head runs in `environment`.
    """
    environments = [base_environment, environment] if base_environment else [environment]
    workspace, commits = environment.workspace, [base, head]
    config, project = config or workspace.config, workspace.project
    with ExitStack() as stack:
        for each in sorted(environments, key=lambda each: each.handle.folder):  # one order, so no deadlock
            stack.enter_context(locked(each.handle.folder, f"the environment {each.name}"))
        hide_from_git(REPORTS_FOLDER)
        builds, notes = build_pair(environments, config, base, head)
        workspace.log.info("Discovering benchmarks")
        workspace.log.flush()

        # Both commits' modules are hidden, or a side that lacks one would import the user's installed copy.
        modules = {name for build in builds for name in modules_in(build.packages)}
        own = [project_modules(build.packages, config.project) for build in builds]
        interpreters = [build.interpreter(modules - {project.suite_dir.name}) for build in builds]
        tree = _working_tree(workspace, builds, [each.prefix for each in interpreters])
        scratch = [
            stack.enter_context(_emptied((build.folder / f"kernelwatch-{role}").resolve()))
            for role, build in zip(_ROLES, builds, strict=True)
        ]
        existing = workspace.settings.existing_suites
        versions = suite_versions(config, existing, commits, tree, scratch)
        root, guard = workspace.repository.git_folder, None
        if tree and root:
            packages = {name.partition(".")[0] for name in (project.suite_dir.name, *modules)}
            guard = TreeGuard(tree, edited_between(root, base, head), packages)
            stack.enter_context(guard.watching())

        memory = workspace.options.memory_bytes and int(_MEMORY_SHARE * workspace.options.memory_bytes)
        options = replace(workspace.options, memory_bytes=memory, device_memory_share=_MEMORY_SHARE)
        # The sides of one environment have the same drivers and libraries.
        devices: list[dict[str, DeviceDescription | str]] = [{} for _ in environments]
        sources: dict[str, list[str]] = {}

        def open_sides(placed: Sequence[PlacedSuite] | None, timeout: float) -> list[Side]:
            sides = []
            for role, (folder, view) in enumerate(placed or ()):
                interpreter = interpreters[role]
                if guard and view:
                    interpreter = guard.confine(interpreter, role, view, placed is versions.primary)
                suites = replace(existing, root=str(view), places=versions.places)
                side = Side(
                    replace(project, suite_dir=folder, timeout=timeout, existing=suites), interpreter, options
                )
                side.devices = devices[role if base_environment else 0]
                sides.append(stack.enter_context(side))
            for side in sides:
                side.start_catalogue()
            for name, side, build, its_own in zip(_ROLES, sides, builds, own, strict=False):
                is_broken = "" in side.await_catalogue().broken
                places = [] if is_broken else _sources_of(side, build, its_own, config.project)
                sources[name] = sources.get(name) or places
                side.pool.close()
            return sides

        primary = open_sides(versions.primary, project.timeout)
        timeout = project.timeout if config.head_timeout is None else config.head_timeout
        edited, later = (open_sides(placed, timeout) or None for placed in (versions.edited, versions.later))
        if catalogue := (edited or primary)[-1].catalogue:
            notes += catalogue.warnings

        files = [_files_of(config, *each) for each in zip(builds, primary, versions.primary, strict=True)]
        if existing and versions.edited and (view := versions.edited[1].view):
            files[1].mirror_checkout_at(view)  # where head runs its own suite, the edit is to blame
        names = {
            each.name for build in builds for each in project_distributions(build.packages, config.project)
        }
        change = Change(root or Path(config.repo), commits, files, names, tree.untracked if tree else ())
        change.dependencies = {name.partition(".")[0] for name in modules} - {
            name.partition(".")[0] for each in own for name in each
        }
        change.packages = differing_packages(environments, builds) if base_environment else None
        yield CommitPair(Suites(primary, edited, later), sources, notes, change)


def _working_tree(
    workspace: Workspace, builds: Sequence[CommitBuild], prefixes: Sequence[str]
) -> WorkingTree | None:
    repository, commits = workspace.repository.git_folder, [build.commit for build in builds]
    if not repository or not (root := working_tree_root(workspace.config, commits)):
        return None
    excluded = harness_folders(root, workspace.config.env_dir, *prefixes, workspace.settings.cache_dir)
    return WorkingTree(
        root, [build.checkout for build in builds], excluded, is_snapshot(repository, commits[1])
    )


@contextmanager
def _emptied(folder: Path) -> Iterator[Path]:
    """An empty scratch folder, deleted on exit. Its name is fixed, since caches may be keyed on it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _files_of(config: Configuration, build: CommitBuild, side: Side, placed: PlacedSuite) -> Files:
    harness = [config.env_dir, side.interpreter.prefix, sys.prefix]
    elsewhere = [*map(Path, harness), side.project.settings.cache_dir, Path(__file__).parents[1]]
    files = Files(build.folder, build.checkout, side.project.suite_dir, Path(config.repo), elsewhere)
    if placed.view:
        files.mirror_checkout_at(placed.view)
        files.add_suite_places(placed.view, side.project.existing.places)
    return files


def _sources_of(side: Side, build: CommitBuild, modules: Sequence[str], project: str) -> list[str]:
    """Where the side loads its commit's modules from. Raises NotComparableError if outside its build."""
    package = project.replace("-", "_")
    if not modules and package.isidentifier():
        modules = [package]
    tops, commit = {name.partition(".")[0] for name in modules}, build.commit[:10]
    # A stray `tests` or `examples` package in a wheel is not the code being measured.
    measured = ({package} if package in tops else tops) - {side.project.suite_dir.name}
    places = side.ask(
        PLAIN_RUNTIME, "locate", [each for each in modules if each.partition(".")[0] in measured]
    )
    for module, place in places.items():
        if not Path(place).resolve().is_relative_to(build.folder.resolve()):
            raise NotComparableError(f"{commit} would load {module} from {place}, not its own copy")
    return [f"{place} ({commit})" for place in places.values()]
