"""Two commits installed side by side in one of asv's environments."""

import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from asv import util
from asv.console import log

from kernelwatch.asv_plugin import dependencies, session
from kernelwatch.asv_plugin.building import build, notes_on_build
from kernelwatch.asv_plugin.environments import interpreter_of, provision, require_recent_python
from kernelwatch.asv_plugin.recipes import recipes_for
from kernelwatch.asv_plugin.side_environment import SideEnvironment
from kernelwatch.asv_plugin.suite_versions import suite_versions
from kernelwatch.model.cases import PLAIN_RUNTIME
from kernelwatch.model.descriptions import Description
from kernelwatch.model.errors import NotComparableError
from kernelwatch.runner.impact.change import Change
from kernelwatch.runner.impact.files import Files
from kernelwatch.runner.judging import Suites
from kernelwatch.runner.side import Side
from kernelwatch.store.locks import locked

_KEPT_SIDES = 6  # enough for a base, a few heads and the last steps of a search
_MEMORY_SHARE = 0.45  # of the host and of the device, for each side


class Pair(NamedTuple):
    suites: Suites
    sources: dict[str, list[str]]
    notes: list[str]
    change: Change


def require_a_build(conf: Any, repo: Any, environment: Any, commit: str) -> None:
    """Raises NotComparableError if the commit does not build. The caller holds the environment's lock."""
    _install(conf, repo, environment, [commit, commit])


@contextmanager
def installed_pair(conf: Any, repo: Any, environment: Any, base: str, head: str) -> Iterator[Pair]:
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
        devices: dict[str, Description | str] = {}  # all sides have the same drivers
        sources: dict[str, list[str]] = {}

        def open_sides(folders: Sequence[Path] | None, timeout: float) -> list[Side]:
            sides = []
            for folder, interpreter in zip(folders or (), interpreters, strict=False):
                project = replace(state.project, suite_dir=folder, timeout=timeout)
                sides.append(stack.enter_context(Side(project, interpreter, options)))
                sides[-1].devices = devices
            for side in [] if options.cuda_exclusive else sides:  # at once, unless only one can have the GPU
                side.start_catalogue()
            for role, side, home in zip(("base", "head"), sides, homes, strict=False):
                if options.cuda_exclusive:
                    side.start_catalogue()
                found = [] if "" in side.await_catalogue().broken else _sources_of(side, home)
                sources[role] = sources.get(role) or found
                side.pool.close()
            return sides

        scratch = Path(stack.enter_context(TemporaryDirectory(prefix="kernelwatch-"))).resolve()
        versions = suite_versions(conf, [base, head], [home.checkout for home in homes], scratch)
        judging = open_sides(versions.judging, state.project.timeout)
        own_timeout = getattr(conf, "kernelwatch_own_timeout", state.project.timeout)
        edited, later = (open_sides(folders, own_timeout) or None for folders in versions[1:])
        if catalogue := (edited or judging)[-1].catalogue:
            notes += catalogue.warnings
        suites = Suites(judging, edited, later)
        files = [_files_of(conf, home, side, scratch) for home, side in zip(homes, judging, strict=True)]
        own = {each.name for home in homes for each in home.own_distributions()}
        yield Pair(suites, sources, notes, Change(Path(repo._path), [base, head], files, own))


def _files_of(conf: Any, home: SideEnvironment, side: Side, scratch: Path | None = None) -> Files:
    suite = side.project.suite_dir
    elsewhere = [conf.env_dir, side.interpreter.prefix, sys.prefix, side.project.settings.cache_dir]
    files = Files(
        Path(home._path),
        home.checkout,
        suite,
        Path(conf.repo),
        [*map(Path, elsewhere), Path(__file__).parents[1]],
    )
    if scratch and suite.is_relative_to(scratch):
        files.mirror_checkout_at(scratch / suite.relative_to(scratch).parts[0])
    return files


def _install(
    conf: Any, repo: Any, shared: Any, commits: list[str]
) -> tuple[list[SideEnvironment], list[str]]:
    """The two homes, and notes on their builds and dependencies."""
    project = session.current().project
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
