"""An environment that asv creates. The harness installs into it, and isolates its builds as pip would."""

import os
import re
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from kernelwatch.builds import dependencies
from kernelwatch.builds.asv_services import Command, CommandError, EnvironmentHandle, Matrix, variables_in
from kernelwatch.builds.build_tools import (
    declared_tools,
    may_request_tools,
    requested_tools,
    site_packages,
    tool_environment,
)
from kernelwatch.builds.commit_build import CommitBuild
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.pins import CONDA_TYPES, pins_of, pip_constraints
from kernelwatch.builds.recipes import Recipe
from kernelwatch.measuring.interpreter import Interpreter, probe
from kernelwatch.measuring.path_injection import harness_import_path
from kernelwatch.model.errors import BadInputError
from kernelwatch.suites.folder import PACKAGE, REQUIREMENTS, suite_files
from kernelwatch.system.cache_folders import EXTENSIONS_FOLDER

# A .pth file. A user's own environment gets the same from worker/startup/sitecustomize.py.
_PATH_INJECTION = (
    "{0}\nimport sys; sys.path.append({0!a} + '/kernelwatch/worker/startup'); "
    "import kernelwatch_last_finder as finder; sys.path.pop(); finder.install({1!a})\n"
)
_DEFAULT_TOOLS = ["setuptools>=40.8.0", "wheel"]  # what pip takes where pyproject.toml names none


class ManagedEnvironment(BuildEnvironment):
    @property
    def spec(self) -> str:
        return self.name

    @property
    def matrix(self) -> Matrix:
        return self.handle.matrix

    def prepare(self) -> None:
        self.handle.create()
        python, project = probe(self.handle.python), self.workspace.project
        injected = harness_import_path(self.handle.folder, python.version)
        Path(python.packages, "kernelwatch-harness.pth").write_text(
            _PATH_INJECTION.format(*map(str, injected))
        )
        for_harness = [*REQUIREMENTS] if suite_files(project.suite_dir / PACKAGE) else []
        if not any(
            pin for name, pin in variables_in(self.matrix, "req").items() if re.search("asv.runner", name)
        ):
            for_harness.append(f"asv_runner=={version('asv_runner')}")  # asv would take any
        if tuple(python.version) != sys.version_info[:2] and project.suite_mentions("bfloat16|ml_dtypes"):
            for_harness.append("ml_dtypes")  # the harness's own is compiled for another Python
        self._install_requirements(for_harness)

    def interpreter(self) -> Interpreter:
        handle = self.handle
        return _interpreter(handle, handle.python, handle.folder, handle.asv_variables, handle.matrix)

    def new_build(self, name: str, recipe: Recipe | None = None) -> CommitBuild:
        return _ManagedBuild(self.workspace, self.handle, name, recipe)

    def add_dependencies(
        self, builds: Sequence[CommitBuild], rebuild: Callable[[CommitBuild], None]
    ) -> set[str]:
        return dependencies.install_dependencies(self.workspace, self.handle, builds, rebuild)

    def _install_requirements(self, for_harness: Sequence[str]) -> None:
        """Installs the settings' requirements with pip. In asv's matrix, a new pin would split the series."""
        settings = self.workspace.settings
        requirements = list(dict.fromkeys([*dependencies.configured_requirements(settings), *for_harness]))
        arguments, pins = list(requirements), b""
        if constraints := (settings.chosen_toolchain or settings).constraints:
            if not constraints.is_file():
                raise BadInputError(f"kernelwatch.constraints in asv.conf.json: no file {constraints}")
            arguments += ["--constraint", str(constraints.resolve())]
            pins = constraints.read_bytes()
        stamp, wanted = self.handle.folder / "kernelwatch-requirements", repr(requirements).encode() + pins
        if requirements and (not stamp.exists() or stamp.read_bytes() != wanted):
            self.workspace.log.info(f"Installing {', '.join(requirements)}")
            self.handle.pip_install(
                arguments, os.environ | pip_constraints(pins_of(self.handle), self.handle.folder)
            )
            stamp.write_bytes(wanted)


class _ManagedBuild(CommitBuild):
    def interpreter(self, hidden: Collection[str] | None = None) -> Interpreter:
        """The project is not installed in the shared environment, so there is nothing to hide."""
        python = str(self.folder / "bin/python")
        return _interpreter(self._handle, python, self.folder, self._asv_variables(), self.matrix)

    @property
    def shared_packages(self) -> list[str]:
        return [probe(self._handle.python).packages]

    def _build_and_install(self) -> None:
        self._share_packages()
        self._run_commands(pip_constraints([] if self.recipe.matrix else pins_of(self._handle), self.folder))

    def _adapted(self, command: Command) -> Command:
        """pip would install the build tools again for every commit, so they come from a kept environment."""
        variables = command.variables | _without_user_site(self._handle)
        if source := isolated_source(command):
            with suppress(CommandError):  # the command then runs as it is, and pip says what is missing
                if tools := self._tools_for(source, variables):
                    pip = [str(tools / "bin/python"), "-m", "pip"]
                    words = [*pip, *command.words[command.words.index("wheel") :], "--no-build-isolation"]
                    return command._replace(words=words, variables=_with_programs_of(tools, variables))
        return command._replace(variables=variables)

    def _tools_for(self, source: Path, variables: dict[str, str]) -> Path | None:
        wanted, pip = declared_tools(source), Path(self.shared_packages[0], "pip")
        wanted = _DEFAULT_TOOLS if wanted is None else wanted
        if any("@" in each for each in wanted):  # the content at a URL may change
            return None
        tools = tool_environment(self._handle, wanted, pip, variables)
        if not may_request_tools(source, [str(site_packages(tools))]):
            return tools
        more = requested_tools(
            self._handle, source, tools / "bin/python", _with_programs_of(tools, variables)
        )
        return tool_environment(self._handle, [*wanted, *more], pip, variables)


def isolated_source(command: Command) -> Path | None:
    """The one project that this command builds in isolation, if that is all that it does."""
    words = command.words[2:] if command.words[:2] == ["python", "-m"] else command.words
    if (
        words[:2] != ["pip", "wheel"]
        or "--no-deps" not in words
        or "PIP_NO_BUILD_ISOLATION" in command.variables
    ):
        return None
    rest, others = iter(words[2:]), []
    for word in rest:
        if word in ("-w", "--wheel-dir"):
            next(rest, None)
        elif word not in ("--no-deps", "-v", "--verbose", "-q", "--quiet"):
            others.append(word)
    source = Path(command.folder or ".", others[0]) if len(others) == 1 else None
    return source if source and (source / "pyproject.toml").is_file() else None


def _with_programs_of(tools: Path, variables: dict[str, str]) -> dict[str, str]:
    return variables | {"PATH": os.pathsep.join([str(tools / "bin"), variables["PATH"]])}


def _without_user_site(handle: EnvironmentHandle) -> dict[str, str]:
    """The variable that hides the user's site-packages, which conda's Python reads, unlike a virtualenv's."""
    return {"PYTHONNOUSERSITE": "True"} if handle.tool in CONDA_TYPES else {}


def _interpreter(
    handle: EnvironmentHandle, python: str, folder: Path, asv_variables: Mapping[str, str], matrix: Matrix
) -> Interpreter:
    variables = {**os.environ, **asv_variables, **_without_user_site(handle)}
    # PyTorch caches an extension by its name and its files' mtimes, so each commit gets a subfolder here.
    variables[EXTENSIONS_FOLDER] = str(folder / "torch-extensions")
    variables["PATH"] = os.pathsep.join([str(Path(python).parent), *os.get_exec_path()])
    variables["PYTHONPATH"] = variables.get("ASV_PYTHONPATH", "")
    return Interpreter(python, variables, variables_in(matrix, "env", "env_nobuild"), str(handle.folder))
