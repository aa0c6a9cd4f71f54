"""The dependencies of two commits. They share what they agree on, and each gets its own of the rest."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kernelwatch.builds.asv_services import CommandError, EnvironmentHandle, variables_in
from kernelwatch.builds.commit_build import CommitBuild
from kernelwatch.builds.configurations import DEPENDENCY_SETTINGS, with_keys_of
from kernelwatch.builds.installed_modules import project_distributions
from kernelwatch.builds.pins import CONDA_TYPES, parse_requirements, pins_of, pip_constraints, requirements_in
from kernelwatch.builds.workspace import Workspace
from kernelwatch.config.settings import Settings, read_settings
from kernelwatch.measuring.hardware import nvidia
from kernelwatch.model.errors import BadInputError, NotComparableError

_STAMP = "kernelwatch-declared"
_MOST_NAMED = 12


class _Requirements(NamedTuple):
    declared: list[Requirement]  # by the package itself
    configured: list[Requirement]  # by asv's matrix and the settings
    constraints: list[Requirement]

    def on(self, name: str) -> set[str]:
        return {str(each) for kind in self for each in kind if _name(each) == name}


def configured_requirements(settings: Settings) -> list[str]:
    if toolchain := settings.chosen_toolchain:
        return toolchain.requirements
    major = nvidia.toolkit_major()
    for_gpu = [each.replace("{cuda}", str(major)) for each in settings.cuda_requirements] if major else []
    return [*settings.requirements, *for_gpu]


def edited_declarations(workspace: Workspace, builds: Sequence[CommitBuild]) -> set[str]:
    """The names of the dependencies that the two packages declare differently."""
    return _edited(*(_Requirements(declared_by(workspace, build), [], []) for build in builds))


def install_dependencies(
    workspace: Workspace,
    handle: EnvironmentHandle,
    builds: Sequence[CommitBuild],
    rebuild: Callable[[CommitBuild], None],
) -> set[str]:
    """Installs both commits' dependencies, and returns the names of those that the change edits."""
    base, head = wanted = [_requirements_of(workspace, handle, build) for build in builds]
    if workspace.config.install_command is None and _install_common(workspace, handle, base, head):
        for build in builds:
            build.accept_current_conditions()
    edited = _edited(base, head)
    for build, requirements in zip(builds, wanted, strict=True):
        _install_edited(workspace, handle, build, requirements, edited, rebuild)
    return edited


def notes_on_dependencies(project: str, builds: Sequence[CommitBuild], edited: set[str]) -> Iterator[str]:
    shared = versions_in(builds[0].shared_packages)
    base, head = (shared | versions_in([str(build.packages)]) for build in builds)
    projects = (each for build in builds for each in project_distributions(build.packages, project))
    names = (base | head).keys() - {canonicalize_name(each.name) for each in projects}
    different = [name for name in sorted(names) if base.get(name) != head.get(name)]
    if different:
        moves = [f"{name} {base.get(name, 'none')} -> {head.get(name, 'none')}" for name in different]
        more = f" and {len(moves) - _MOST_NAMED} more" if len(moves) > _MOST_NAMED else ""
        yield f"Each side ran its own dependencies: {', '.join(moves[:_MOST_NAMED])}{more}."
    if alike := sorted(name for name in edited.difference(different) if name in head):
        yield f"The change edits the dependency on {', '.join(alike)}, but both sides shared one version."


def _edited(base: _Requirements, head: _Requirements) -> set[str]:
    names = {_name(each) for kind in (*base, *head) for each in kind}
    return {name for name in names if base.on(name) != head.on(name)}


def declared_by(workspace: Workspace, build: CommitBuild) -> list[Requirement]:
    packages = project_distributions(build.packages, workspace.config.project)
    required = parse_requirements(line for each in packages for line in each.requires or ())
    return [each for each in required if "extra" not in str(each.marker)]


def _requirements_of(workspace: Workspace, handle: EnvironmentHandle, build: CommitBuild) -> _Requirements:
    config, settings, section = workspace.config, workspace.settings, build.recipe.section
    if section is not None:
        with suppress(BadInputError):  # base's settings may be faulty, and the change may be what mends them
            settings = read_settings(
                with_keys_of(config.section, section, (*DEPENDENCY_SETTINGS, "toolchains"))
            )
    file = (settings.chosen_toolchain or settings).constraints
    if file and section is not None and (place := config.in_repository(file)):
        file = build.checkout / place
    text = file.read_text(encoding="utf-8-sig", errors="replace") if file and file.is_file() else ""
    configured = requirements_in(build.matrix, handle.tool) + parse_requirements(
        configured_requirements(settings)
    )
    return _Requirements(declared_by(workspace, build), configured, parse_requirements(text.splitlines()))


def _install_common(
    workspace: Workspace, handle: EnvironmentHandle, base: _Requirements, head: _Requirements
) -> bool:
    """Installs the dependencies that both commits declare, as asv would. Returns whether pip ran."""
    pins = pins_of(handle)
    names = set(map(_name, base.declared)) - set(map(_name, pins))
    wanted = sorted({str(each) for each in head.declared if _name(each) in names})
    stamp = handle.folder / _STAMP
    if wanted and not (stamp.exists() and stamp.read_text() == repr(wanted)):
        stamp.unlink(missing_ok=True)
        _install_first(workspace, handle, [wanted], pins)
        stamp.write_text(repr(wanted))
        return True
    return False


def _install_edited(
    workspace: Workspace,
    handle: EnvironmentHandle,
    build: CommitBuild,
    wanted: _Requirements,
    edited: set[str],
    rebuild: Callable[[CommitBuild], None],
) -> None:
    """Installs this commit's versions of the edited dependencies into the build's own folder."""
    shared = versions_in(build.shared_packages)
    private = [each for each in (*wanted.configured, *wanted.declared) if _name(each) in edited]
    private += [
        Requirement(each.name) for each in wanted.constraints if _name(each) in edited & shared.keys()
    ]
    if handle.tool in CONDA_TYPES:  # conda also installs what pip cannot, such as compilers
        private = [each for each in private if _name(each) in shared or each in wanted.declared]
    stamp, state = build.folder / _STAMP, repr([private, wanted.constraints, shared]) if private else ""
    installed = stamp.read_text() if stamp.exists() else ""
    if installed == state:
        return
    if installed:  # they were installed for a comparison with another commit
        rebuild(build)
    if private:
        stamp.write_text("unfinished")
        pins = [each for each in pins_of(handle) if _name(each) not in edited] + wanted.constraints
        rest = [each for each in wanted.declared if _name(each) not in edited | set(map(_name, pins))]
        unmoved = [f"{name}=={shared[name]}" for name in map(_name, rest) if name in shared]
        # As in a new environment, an edited one gets its newest allowed version. Others move only if needed.
        choices = [["--upgrade", *map(str, private), *unmoved], [*map(str, private + rest)]]
        if contested := set(map(_name, private)).intersection(map(_name, wanted.declared)):
            # Where the package's own pin contradicts the matrix's, the package's is what the change is about.
            chosen = [each for each in private if each in wanted.declared or _name(each) not in contested]
            choices.append([*map(str, chosen + rest)])
        _install_first(workspace, build, choices, pins)
        stamp.write_text(state)


def _install_first(
    workspace: Workspace,
    target: EnvironmentHandle | CommitBuild,
    choices: Sequence[list[str]],
    pins: Sequence[Requirement],
) -> None:
    """Runs `pip install` with each list of arguments in turn, until one succeeds."""
    workspace.log.info(f"Installing {' '.join(choices[0])}")
    variables = {**os.environ, **variables_in(target.matrix, "env"), **pip_constraints(pins, target.folder)}
    for arguments in choices:
        try:
            target.pip_install(arguments, variables)
            return
        except CommandError as error:
            output = error.output
    raise NotComparableError("the dependencies do not install", output)


def versions_in(import_path: list[str]) -> dict[str, str]:
    """Each package's version. Of two packages with one name the first counts, since it is imported."""
    metadata = [each.metadata for each in distributions(path=import_path)]
    versions = {canonicalize_name(each["Name"] or ""): each["Version"] for each in reversed(metadata)}
    return dict(sorted(versions.items()))


def _name(requirement: Requirement) -> str:
    return canonicalize_name(requirement.name)
