"""Choosing an environment for base and another for head, and finding the packages in which they differ."""

from collections.abc import Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from kernelwatch.builds.commit_build import CommitBuild
from kernelwatch.builds.dependencies import declared_by, versions_in
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.installed_modules import project_distributions
from kernelwatch.builds.pair import environments_for
from kernelwatch.builds.workspace import Workspace
from kernelwatch.measuring.interpreter import probe
from kernelwatch.model.environments import PYTHON, PackageChange
from kernelwatch.model.errors import BadInputError


def environment_for_a_side(
    workspace: Workspace, flag: str, spec: str | None, specs: Sequence[str]
) -> tuple[BuildEnvironment, str]:
    """The environment that the side's flag names, or else the usual one; and a value that selects it again.

    That value stays as it was typed, since asv finds only the environments of its matrix by their names.
    """
    specs = [spec] if spec else specs
    first, *others = environments_for(workspace, specs)
    if others:
        choices = ", ".join(each.spec for each in (first, *others))
        raise BadInputError(f"a side runs in one environment; give {flag} one of: {choices}")
    return first, specs[0] if specs else first.spec


def differing_packages(
    environments: Sequence[BuildEnvironment], builds: Sequence[CommitBuild]
) -> list[PackageChange]:
    """Python comes first, then the project's dependencies, then the other packages that both sides have."""
    workspace = environments[0].workspace
    project = workspace.config.project
    base, head = map(_installed, environments, builds)
    own = [
        project,
        *(each.name for build in builds for each in project_distributions(build.packages, project)),
    ]
    declared = {canonicalize_name(each.name) for build in builds for each in declared_by(workspace, build)}
    names = (base | head).keys() - set(map(canonicalize_name, own))
    changes = [PackageChange(name, base.get(name), head.get(name)) for name in sorted(names)]
    return sorted(
        (each for each in changes if each.base != each.head),
        key=lambda each: (each.name != PYTHON, each.name not in declared, not (each.base and each.head)),
    )


def _installed(environment: BuildEnvironment, build: CommitBuild) -> dict[str, str]:
    python = probe(environment.handle.python)
    # conda also installs libraries that are no Python packages, such as a BLAS.
    records = (each.stem.rsplit("-", 2) for each in Path(python.prefix, "conda-meta").glob("*-*-*.json"))
    of_conda = {str(canonicalize_name(name)): version for name, version, _ in records if name != "python"}
    return of_conda | versions_in([str(build.packages), *build.shared_packages]) | {PYTHON: python.release}
