"""Building base and head side by side in one environment or in two."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from kernelwatch.builds.asv_services import CommandError, EnvironmentHandle
from kernelwatch.builds.checkouts import hide_from_git
from kernelwatch.builds.commit_build import CommitBuild
from kernelwatch.builds.compiler_wrappers import compilation_notes
from kernelwatch.builds.configurations import Configuration
from kernelwatch.builds.dependencies import notes_on_dependencies
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.managed_environment import ManagedEnvironment
from kernelwatch.builds.recipes import recipes_for
from kernelwatch.builds.user_environment import UserEnvironment
from kernelwatch.builds.workspace import Workspace
from kernelwatch.measuring.interpreter import probe
from kernelwatch.model.errors import BadInputError, NotComparableError

_KEPT_BUILDS = 6  # enough for a base, a few heads and the last steps of a bisection


def environment_of(workspace: Workspace, handle: EnvironmentHandle) -> BuildEnvironment:
    kind = UserEnvironment if handle.tool == "existing" else ManagedEnvironment
    return kind(workspace, handle)


def environments_for(workspace: Workspace, specs: Sequence[str]) -> list[BuildEnvironment]:
    handles = workspace.asv.environments(workspace.environment_specs(specs))
    return [environment_of(workspace, handle) for handle in handles]


def build_pair(
    environments: Sequence[BuildEnvironment], config: Configuration, base: str, head: str
) -> tuple[list[CommitBuild], list[str]]:
    """The two builds, and notes on them. The caller holds the locks of the one environment, or of the two."""
    hide_from_git(Path(config.env_dir))
    for environment in environments:
        _prepare(environment)
    first, last = environments[0], environments[-1]

    builds, notes = [], []
    # An environment that was named for one side keeps its own pins, whatever the commit's matrix says.
    recipes = recipes_for(config, first.workspace.asv, first.matrix if first is last else None, base, head)
    sides = zip(("base", "head"), (first, last), (base, head), recipes, strict=True)
    for role, environment, commit, recipe in sides:
        builds.append(environment.new_build(commit[:12], recipe))
        _install(environment.handle, builds[-1], commit)
        notes += compilation_notes(role, builds[-1].folder, builds[-1].checkout, builds[-1].is_new)

    if first is last:
        notes += notes_on_dependencies(config.project, builds, _complete(first, builds))
    else:
        for environment, build in zip(environments, builds, strict=True):
            _complete(environment, [build, build])
    return builds, notes


def _prepare(environment: BuildEnvironment) -> None:
    try:
        environment.require_recent_python()
        environment.prepare()
    except CommandError as error:
        raise NotComparableError(f"{environment.name} cannot be set up", error.output) from None
    if environment.handle.installed_commit:  # a module that one commit lacks would be found there
        environment.handle.uninstall_project()


def _complete(environment: BuildEnvironment, builds: Sequence[CommitBuild]) -> set[str]:
    """Adds the builds' dependencies, and returns the names of the edited ones."""

    def rebuild(build: CommitBuild) -> None:
        build.invalidate()
        _install(environment.handle, build, build.commit)

    edited = environment.add_dependencies(builds, rebuild)
    _remove_old_builds({build.folder for build in builds})
    return edited


def _install(handle: EnvironmentHandle, build: CommitBuild, commit: str) -> None:
    shared = Path(probe(handle.python).packages)
    before = set(shared.glob("*"))
    try:
        build.install(commit)
    except (OSError, BadInputError) as error:
        raise NotComparableError(f"{build.label} does not build: {error}") from None
    if strays := {path.name for path in set(shared.glob("*")) - before} - {"__pycache__"}:
        build.invalidate()
        handle.uninstall_project()
        raise NotComparableError(
            f"install_command put {min(strays)} where both commits would load it; use `python -m pip`"
        )
    os.utime(build.folder)


def _remove_old_builds(in_use: set[Path]) -> None:
    others = set(min(in_use).parent.iterdir()) - in_use
    for folder in sorted(others, key=lambda each: -each.stat().st_mtime)[_KEPT_BUILDS - len(in_use) :]:
        shutil.rmtree(folder)
