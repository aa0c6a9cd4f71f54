"""A user's own environment, named by `-E existing:PYTHON`. Nothing is written to it.

An extension must be built against its packages, such as its PyTorch, so a build there is not isolated. The
tools that it lacks are worked out before the build, which then runs once.
"""

import os
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement

from kernelwatch.builds import dependencies
from kernelwatch.builds.asv_services import Command, CommandError, variables_in
from kernelwatch.builds.build_tools import (
    HARNESS_PACKAGES,
    declared_tools,
    files_from_harness,
    installed_on,
    makes_wheels,
    may_request_tools,
    requested_tools,
    requirements_for,
    site_packages,
    tool_environment,
    unmet_tools,
)
from kernelwatch.builds.commit_build import SHARED_PACKAGES, CommitBuild
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.installed_modules import modules_in
from kernelwatch.builds.recipes import Recipe
from kernelwatch.measuring.interpreter import Interpreter, bytecode_for, probe
from kernelwatch.measuring.path_injection import bundled_package, folder_of_links
from kernelwatch.system.cache_folders import EXTENSIONS_FOLDER

_PROGRAMS = ("ninja", "cmake")  # projects list these as packages, but the system's may serve instead


class UserEnvironment(BuildEnvironment):
    @property
    def spec(self) -> str:
        return f"existing:{self.handle.python_name}"

    @property
    def matrix(self) -> None:
        return None

    def prepare(self) -> None:
        """Nothing to do: each interpreter's variables put the harness on the import path."""

    def interpreter(self) -> Interpreter:
        interpreter = Interpreter.existing(self.handle.python, self.workspace.settings.cache_dir)
        return replace(interpreter, overrides=variables_in(self.handle.matrix, "env", "env_nobuild"))

    def new_build(self, name: str, recipe: Recipe | None = None) -> CommitBuild:
        return _UserBuild(self.workspace, self.handle, name, recipe)

    def add_dependencies(
        self, builds: Sequence[CommitBuild], rebuild: Callable[[CommitBuild], None]
    ) -> set[str]:
        return dependencies.edited_declarations(self.workspace, builds)


class _UserBuild(CommitBuild):
    _tools: Sequence[Requirement] = ()  # the build requirements of the project
    _import_path: Sequence[str] = ()  # of a build, with its tools
    _tool_programs: Sequence[str] = ()  # folders with the programs of the tools that the environment lacks
    _unavailable: Sequence[Requirement] = ()  # the tools that could not be fetched

    def interpreter(self, hidden: Collection[str] | None = None) -> Interpreter:
        """The user's interpreter, with this commit ahead of the environment's packages."""
        modules = sorted(modules_in(self.packages))
        hidden = [self._config.project.replace("-", "_")] if hidden is None else hidden
        absent = [name for name in hidden if not any(f"{each}.".startswith(f"{name}.") for each in modules)]
        interpreter = Interpreter.existing(
            self._handle.python, self._cache_dir, own=modules, absent=absent, sites=[str(self.packages)]
        ).importing_from(self.packages)
        variables = {**interpreter.variables, **self._asv_variables()}
        variables[EXTENSIONS_FOLDER] = str(self.folder / "torch-extensions")
        variables["PATH"] = os.pathsep.join([str(self.folder / "bin"), variables["PATH"]])
        return replace(
            interpreter, variables=variables, overrides=variables_in(self.matrix, "env", "env_nobuild")
        )

    @property
    def shared_packages(self) -> list[str]:
        return probe(self._handle.python).path

    def _watched_packages(self) -> list[str]:
        return [*self.shared_packages, HARNESS_PACKAGES]

    def _search_path(self) -> list[str]:
        return [*super()._search_path(), *self._tool_programs, *os.get_exec_path()]

    def _build_and_install(self) -> None:
        self._provide_tools(self._declared_by(self._source))
        self._run_commands({})
        self._share_packages().unlink()  # from here on the user's own interpreter runs the commit

    def _declared_by(self, project: Path) -> list[Requirement]:
        return requirements_for(self._version, declared_tools(project) or ["setuptools"])

    def _provide_tools_for(self, project: Path, variables: dict[str, str]) -> None:
        declared = self._declared_by(project)
        self._provide_tools(declared)
        if may_request_tools(project, self._import_path):
            with self._disposable(project) as source:
                python = self.folder / "bin/python"
                requested = requested_tools(self._handle, source, python, self._with_tools(variables))
            self._provide_tools([*declared, *requirements_for(self._version, requested)])

    @contextmanager
    def _disposable(self, project: Path) -> Iterator[Path]:
        """A copy of the project if it has a setup.py, whose leftovers the build would take as up to date."""
        if not (project / "setup.py").exists():
            yield project
            return
        root = self.checkout if project.is_relative_to(self.checkout) else project
        with TemporaryDirectory(dir=self.folder) as copy:
            shutil.copytree(root, copy, symlinks=True, dirs_exist_ok=True)
            yield copy / project.relative_to(root)

    def _provide_tools(self, tools: list[Requirement]) -> None:
        """Takes each build tool from the environment, the harness or pip."""
        if tools == self._tools and (self.packages / SHARED_PACKAGES).exists():
            return
        self._tools = tools
        setuptools = [each for each in self._tools if each.name == "setuptools"]
        is_usable = makes_wheels(self.shared_packages) and not unmet_tools(setuptools, self.shared_packages)
        ahead = [] if is_usable else self._bundled("setuptools")
        present = [*ahead, *self.shared_packages]
        # The harness's other packages stay out, since plugins among them would take part in the build.
        files = {file for tool in self._tools for file in files_from_harness(tool, present, self._version)}
        modules = files | files_from_harness(Requirement("build"), present, self._version)
        behind = [
            self._links_to(each for each in modules if each.parent.name != "bin"),
            *self._bundled("pip"),
        ]
        self._tool_programs = [self._links_to(each for each in files if each.parent.name == "bin")]
        unmet = unmet_tools(self._tools, present + behind)
        if makes_wheels(present) and not set(setuptools) & set(unmet):
            unmet = [each for each in unmet if each.name != "wheel"]
        self._unavailable = []
        if unmet:
            pip = Path(next((each for each in present + behind if Path(each, "pip").is_dir()), ""), "pip")
            try:
                fetched = tool_environment(self._handle, list(map(str, unmet)), pip, self._for_fetching())
                ahead = [str(site_packages(fetched)), *ahead]
                self._tool_programs = [str(fetched / "bin"), *self._tool_programs]
            except CommandError:  # as without a network; the commands may need none of them
                programs = os.pathsep.join(self._search_path())
                on_path = {name for name in _PROGRAMS if shutil.which(name, path=programs)}
                self._unavailable = [each for each in unmet if each.name not in on_path]
        self._share_packages(ahead, behind)
        self._import_path = [*ahead, *self.shared_packages, *behind]

    def _for_fetching(self) -> dict[str, str]:
        variables = {**os.environ, **variables_in(self.matrix, "env"), "PIP_RETRIES": "1"}
        return variables | {"PIP_USER": "false"} | bytecode_for(self._handle.python, self._cache_dir)

    def _with_tools(self, variables: dict[str, str]) -> dict[str, str]:
        path = os.pathsep.join([*self._tool_programs, variables["PATH"]])
        return variables | bytecode_for(self._handle.python, self._cache_dir) | {"PATH": path}

    @property
    def _version(self) -> list[int]:
        return probe(self._handle.python).version

    def _links_to(self, files: Iterable[Path]) -> str:
        return str(folder_of_links(sorted(files), self._cache_dir))

    def _bundled(self, name: str) -> list[str]:
        return bundled_package(name, self._handle.python, self._version, self._cache_dir)

    def _adapted(self, command: Command) -> Command:
        if project := _project_of(command):
            self._provide_tools_for(project, command.variables)
        variables = self._with_tools(command.variables)
        # Without a tool, a build might leave an extension out, so pip or build is left to refuse it.
        lacks_a_tool = any(each.name not in ("wheel", *_PROGRAMS) for each in self._unavailable)
        if command.words[1:3] == ["-m", "build"] or command.words[0] == "pyproject-build":
            words = command.words if lacks_a_tool else [*command.words, "--skip-dependency-check"]
            return command._replace(words=words, variables=variables | self._for_isolated_build())
        variables["PIP_NO_BUILD_ISOLATION"] = "0"  # which is how pip is told not to isolate
        variables["PIP_NO_DEPS"] = "1"
        if lacks_a_tool:
            variables["PIP_CHECK_BUILD_DEPENDENCIES"] = "1"
        if "install" in command.words:
            variables["PIP_IGNORE_INSTALLED"] = "1"  # the environment may have a copy of the project
        return command._replace(variables=variables)

    def _for_isolated_build(self) -> dict[str, str]:
        """Variables that let `python -m build` install its tools offline, if it needs only setuptools."""
        from virtualenv.seed.wheels.embed import BUNDLE_FOLDER

        if unmet_tools(self._tools, self._bundled("setuptools")):
            return {}
        return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": BUNDLE_FOLDER.as_uri()}

    def _advice(self) -> str:
        python = self._handle.python
        if not self._bundled("pip") and not installed_on(self.shared_packages, "pip"):
            return f": {python} has no pip, and is too old for kernelwatch's; install pip there"
        if lacking := ", ".join(map(str, self._unavailable)):
            return f": {python} lacks {lacking}, and pip could not fetch that; install it there"
        return (
            f" with the packages of {python}; if one of them is the cause, mend it there, or isolate the "
            "build with the build_command `python -m build --wheel -o {build_cache_dir} {build_dir}`"
        )


def _project_of(command: Command) -> Path | None:
    """The Python project that a command names, or else the one that it runs in."""
    for word in (*command.words[1:], "."):
        folder = Path(os.path.normpath(Path(command.folder or ".", word.partition("[")[0])))  # `.[extra]`
        if any(os.access(folder / name, os.F_OK) for name in ("pyproject.toml", "setup.py")):
            return folder
    return None
