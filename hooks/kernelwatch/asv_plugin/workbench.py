"""Two commits installed side by side in one of asv's environments."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from asv import util
from asv.console import log

from kernelwatch.asv_plugin import dependencies, session
from kernelwatch.asv_plugin.building import build, notes_on_build
from kernelwatch.asv_plugin.environments import interpreter_of, provision, require_recent_python
from kernelwatch.asv_plugin.recipes import recipes_for
from kernelwatch.asv_plugin.side_environment import SideEnvironment
from kernelwatch.builds.checkouts import edited_between, hide_from_git
from kernelwatch.builds.snapshots import is_snapshot
from kernelwatch.builds.working_tree import WorkingTree, ours_beside, tree_of
from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.files import Files
from kernelwatch.gate.confinement import Guard
from kernelwatch.gate.report.markdown import REPORTS_FOLDER as REPORTS
from kernelwatch.gate.suite_resolution import Suites
from kernelwatch.gate.suite_versions import Placed, suite_versions
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import PLAIN_RUNTIME
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.errors import NotComparableError
from kernelwatch.system.locks import locked

_KEPT_SIDES = 6  # enough for a base, a few heads and the last steps of a search
_MEMORY_SHARE = 0.45  # of the host and of the device, for each side


class InstalledCommits(NamedTuple):
    suites: Suites
    sources: dict[str, list[str]]
    notes: list[str]
    change: Change


def require_a_build(conf: Any, repo: Any, environment: Any, commit: str) -> None:
    """Raises NotComparableError if the commit does not build. The caller holds the environment's lock."""
    _install(conf, repo, environment, [commit, commit])


@contextmanager
def installed_pair(
    conf: Any, repo: Any, environment: Any, base: str, head: str
) -> Iterator[InstalledCommits]:
    state = session.current()
    with ExitStack() as stack:
        stack.enter_context(locked(Path(environment._path), f"the environment {environment.name}"))
        homes, notes = _install(conf, repo, environment, [base, head])
        log.info("Discovering benchmarks")
        log.flush()
        memory = state.options.memory_bytes and int(_MEMORY_SHARE * state.options.memory_bytes)
        options = replace(state.options, memory_bytes=memory, device_memory_share=_MEMORY_SHARE)
        # What only the other commit has would be found in a copy that the user's environment holds.
        others = {name for home in homes for name in home.own_modules()} - {state.project.suite_dir.name}
        interpreters = [interpreter_of(home, state.settings, others) for home in homes]
        devices: dict[str, DeviceDescription | str] = {}  # all sides have the same drivers
        sources: dict[str, list[str]] = {}

        tree, guard = _working_tree(conf, repo, homes, [base, head], interpreters[0])

        def open_sides(placed: Sequence[Placed] | None, timeout: float) -> list[Side]:
            sides = []
            for number, ((folder, view), interpreter) in enumerate(
                zip(placed or (), interpreters, strict=False)
            ):
                if guard and view:
                    interpreter = guard.confine(interpreter, number, view, placed is versions.judging)
                project = replace(state.project, suite_dir=folder, timeout=timeout)
                sides.append(stack.enter_context(Side(project, interpreter, options)))
                sides[-1].devices = devices
            for side in sides:
                side.start_catalogue()
            for role, side, home in zip(("base", "head"), sides, homes, strict=False):
                found = [] if "" in side.await_catalogue().broken else _sources_of(side, home)
                sources[role] = sources.get(role) or found
                side.pool.close()
            return sides

        scratch = [
            stack.enter_context(_emptied(Path(home._path, f"kernelwatch-{role}").resolve()))
            for role, home in zip(("base", "head"), homes, strict=True)
        ]
        versions = suite_versions(conf, [base, head], tree, scratch)
        stack.enter_context(guard.watching() if guard else nullcontext())
        judging = open_sides(versions.judging, state.project.timeout)
        own_timeout = getattr(conf, "kernelwatch_own_timeout", state.project.timeout)
        edited, later = (open_sides(folders, own_timeout) or None for folders in versions[1:])
        if catalogue := (edited or judging)[-1].catalogue:
            notes += catalogue.warnings
        suites = Suites(judging, edited, later)
        files = [_files_of(conf, *each) for each in zip(homes, judging, versions.judging, strict=True)]
        own = {each.name for home in homes for each in home.own_distributions()}
        change = Change(Path(repo._path), [base, head], files, own, tree.untracked if tree else ())
        yield InstalledCommits(suites, sources, notes, change)


def _working_tree(
    conf: Any, repo: Any, homes: Sequence[SideEnvironment], commits: list[str], interpreter: Interpreter
) -> tuple[WorkingTree, Guard] | tuple[None, None]:
    if repo.dvcs != "git" or not (root := tree_of(conf, commits)):
        return None, None
    ours = ours_beside(root, conf.env_dir, interpreter.prefix, session.current().settings.cache_dir)
    tree = WorkingTree(
        root, [home.checkout for home in homes], ours, is_snapshot(Path(repo._path), commits[1])
    )
    code = {Path(conf.benchmark_dir).resolve().name, *(name for home in homes for name in home.own_modules())}
    return tree, Guard(tree, edited_between(repo._path, *commits), {name.partition(".")[0] for name in code})


@contextmanager
def _emptied(folder: Path) -> Iterator[Path]:
    """Its name is the same in each comparison, as caches may be keyed on it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _files_of(conf: Any, home: SideEnvironment, side: Side, placed: Placed) -> Files:
    suite = side.project.suite_dir
    elsewhere = [conf.env_dir, side.interpreter.prefix, sys.prefix, side.project.settings.cache_dir]
    files = Files(
        Path(home._path),
        home.checkout,
        suite,
        Path(conf.repo),
        [*map(Path, elsewhere), Path(__file__).parents[1]],
    )
    if placed.view:
        files.mirror_checkout_at(placed.view)
    return files


def _install(
    conf: Any, repo: Any, shared: Any, commits: list[str]
) -> tuple[list[SideEnvironment], list[str]]:
    """The two homes, and notes on their builds and dependencies."""
    project = session.current().project
    for folder in (Path(conf.env_dir), REPORTS):
        hide_from_git(folder)
    try:
        require_recent_python(shared)
        provision(shared, project)
    except util.ProcessError as error:
        raise NotComparableError(f"{shared.name} cannot be set up", error.stdout + error.stderr) from None
    if shared.installed_commit_hash:  # a module that one commit lacks would be found there
        shared._uninstall_project()
    homes, notes = [], []
    for role, commit, recipe in zip(
        ("base", "head"), commits, recipes_for(conf, shared, *commits), strict=True
    ):
        homes.append(SideEnvironment(conf, shared, commit[:12], project.settings.cache_dir, recipe))
        build(conf, repo, homes[-1], commit)
        notes += notes_on_build(role, homes[-1])

    def rebuild(home: SideEnvironment) -> None:
        home._set_installed_commit_hash(None)
        build(conf, repo, home, commits[homes.index(home)])

    notes += dependencies.install(conf, project.settings, homes, rebuild)
    in_use = {Path(home._path) for home in homes}
    others = set(Path(homes[0]._path).parent.iterdir()) - in_use
    for folder in sorted(others, key=lambda each: -each.stat().st_mtime)[_KEPT_SIDES - len(in_use) :]:
        shutil.rmtree(folder)
    return homes, notes


def _sources_of(side: Side, home: SideEnvironment) -> list[str]:
    """Where the side loads its commit's modules from. Anywhere else would make the verdict meaningless."""
    own, commit = home.project_modules(), home.installed_commit_hash[:10]
    project = str(home._project).replace("-", "_")
    tops = {name.partition(".")[0] for name in own}
    found = side.ask(PLAIN_RUNTIME, "locate", own or [project] * project.isidentifier())
    for module, place in found.items():
        # A stray `tests` or `benchmarks` package in a wheel is not the code being measured.
        top = module.partition(".")[0]
        is_measured = (top == project or project not in tops) and top != side.project.suite_dir.name
        if is_measured and not Path(place).resolve().is_relative_to(Path(home._path).resolve()):
            raise NotComparableError(f"{commit} would load {module} from {place}, not its own copy")
    return [f"{place} ({commit})" for place in found.values()]
