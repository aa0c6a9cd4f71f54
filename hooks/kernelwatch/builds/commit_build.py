"""One commit, built into a virtual environment that holds nothing else and sees a shared one's packages."""

import hashlib
import os
import shlex
import shutil
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from kernelwatch.builds.asv_services import Command, CommandError, EnvironmentHandle, variables_in
from kernelwatch.builds.build_paths import BuildPaths
from kernelwatch.builds.checkouts import check_out, redirect_links
from kernelwatch.builds.compiler_errors import compiler_errors_in
from kernelwatch.builds.compiler_wrappers import headers_from_outside, wrapped_compilers
from kernelwatch.builds.conditions import conditions_of, record_headers, with_its_headers
from kernelwatch.builds.configurations import CommandLines
from kernelwatch.builds.recipes import Recipe, files_named_in
from kernelwatch.builds.snapshots import is_snapshot
from kernelwatch.builds.working_tree import harness_folders, working_tree_root
from kernelwatch.builds.workspace import Workspace
from kernelwatch.measuring.interpreter import Interpreter, probe
from kernelwatch.model.errors import NotComparableError
from kernelwatch.system.variables import lasting

SHARED_PACKAGES = "kernelwatch-shared.pth"

# asv's defaults would fetch every dependency again for each commit, and override the matrix's pins.
_BUILD = ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"]
_INSTALL = ["in-dir={env_dir} python -m pip install --no-deps --force-reinstall {wheel_file}"]
# NVIDIA's loader looks for its libraries under site.PREFIXES, not along sys.path.
_SHARE = "import site; list(map(site.addsitedir, {packages!r})); site.PREFIXES.append({prefix!r})\n"
_NOT_FOR_A_BUILD = ("KERNELWATCH_", "PWD")


class CommitBuild(ABC):
    """Runs the project's `build_command` and `install_command` on a clean checkout, and keeps the result.

    A subclass says what is particular to its kind of environment. It may assume that the checkout and the
    virtual environment exist by the time that its methods are called. It must keep the guarantees that
    `BuildEnvironment` lists.
    """

    def __init__(
        self, workspace: Workspace, handle: EnvironmentHandle, name: str, recipe: Recipe | None
    ) -> None:
        self._workspace, self._handle, self.recipe = workspace, handle, recipe or Recipe()
        self._config = replace(workspace.config, **self.recipe.build)
        self._cache_dir = workspace.settings.cache_dir
        self.folder, wheels = handle.folder / "sides" / name, handle.folder
        if self.recipe.build or self.recipe.matrix:
            digest = hashlib.sha256(repr([self.recipe.build, self.recipe.matrix]).encode()).hexdigest()[:8]
            self.folder = wheels = self.folder.with_name(f"{name}-{digest}")
        self._wheels = workspace.asv.build_cache(wheels)
        self.matrix = handle.matrix | self.recipe.matrix
        self.checkout = self.folder / "project"
        self._source = self.checkout / (self._config.repo_subdir or "")
        self._stamp = self.folder / "kernelwatch-build"  # the commit, and a digest of the build's conditions
        self._paths = BuildPaths(None, self.checkout, [])
        self.commit = self._stamp.read_text().partition(" ")[0] if self._stamp.exists() else ""
        self.is_new = False  # whether this command built it, rather than reused it

    @abstractmethod
    def interpreter(self, hidden: Collection[str] | None = None) -> Interpreter:
        """This build's interpreter. It cannot import those `hidden` modules that this commit lacks."""

    @property
    @abstractmethod
    def shared_packages(self) -> list[str]:
        """The shared environment's folders that this build imports from."""

    @abstractmethod
    def _build_and_install(self) -> None:
        """Gives the build its tools, and calls `_share_packages` and then `_run_commands`."""

    @abstractmethod
    def _adapted(self, command: Command) -> Command:
        """A command as this kind of environment must run it."""

    @property
    def packages(self) -> Path:
        return next(self.folder.glob("lib/*/site-packages"))

    @property
    def label(self) -> str:
        root = self._workspace.repository.git_folder
        return "the working tree" if root and is_snapshot(root, self.commit) else self.commit[:10]

    def install(self, commit: str) -> None:
        """Builds the commit, unless it is built under the same conditions. Raises NotComparableError."""
        self.commit, repository = commit, self._workspace.repository
        tree = working_tree_root(self._config, [commit]) if repository.git_folder else None
        prefix = probe(self._handle.python).prefix
        excluded = harness_folders(tree, self._config.env_dir, prefix, self._cache_dir)
        self._paths = BuildPaths(tree, self.checkout, excluded)
        self._conditions = self._current_conditions()
        if self._stamp.exists() and self._stamp.read_text() == f"{commit} {self._conditions}":
            return
        self.is_new = True
        try:
            self._make_virtual_environment()
            if repository.git_folder:
                check_out(repository.git_folder, commit, self.checkout)
            else:
                repository.check_out(commit, self.checkout)
            if tree:
                redirect_links(self.checkout, tree)
            self._build_and_install()
        except CommandError as error:
            raise self._failure(error) from None
        self._stamp.write_text(f"{commit} {self._conditions}")
        record_headers(self._header_record, headers_from_outside(self.folder))

    def invalidate(self) -> None:
        self._stamp.unlink(missing_ok=True)

    def accept_current_conditions(self) -> None:
        """Renews the stamp, so that packages installed for this very build do not cause a rebuild."""
        self._stamp.write_text(f"{self.commit} {self._current_conditions()}")

    def pip_install(self, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
        self.run(Command(["python", "-m", "pip", "install", *arguments], dict(variables)))

    def run(self, command: Command, wheels: str | None = None) -> str:
        """Runs a build command as asv would, with paths into the working tree redirected to the checkout."""
        variables = self._paths.in_variables(_for_a_build(command.variables))
        variables |= {"VIRTUAL_ENV": str(self.folder), "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        variables = self._with_shared_programs(variables)
        variables |= self._asv_variables(wheels)
        variables["ASV_CONF_DIR"] = self._paths.in_checkout(variables["ASV_CONF_DIR"])
        variables["PIP_USER"] = "false"  # pip.conf may set it, and a virtual environment allows none
        variables.pop("PYTHONPATH", None)
        if "ASV_PYTHONPATH" in variables:
            variables["PYTHONPATH"] = variables.pop("ASV_PYTHONPATH")
        words = list(map(self._paths.in_command, command.words))
        folder = command.folder and self._paths.in_command(command.folder)
        command = self._adapted(Command(words, variables, command.return_codes, folder))
        with wrapped_compilers(command.variables, self._cache_dir, self.folder) as variables:
            variables["PATH"] = os.pathsep.join([str(self.folder / "bin"), variables["PATH"]])
            return self._handle.run(command._replace(variables=variables), self._search_path())

    def _search_path(self) -> list[str]:
        """Where a command's first word is looked for."""
        return [str(self.folder / "bin"), str(Path(self._handle.python).parent)]

    def _watched_packages(self) -> list[str]:
        """The package folders in which a change forces a rebuild."""
        return self.shared_packages

    def _advice(self) -> str:
        """What to do about a failure that is not the compiler's."""
        return ""

    def _asv_variables(self, wheels: str | None = None) -> dict[str, str]:
        variables = {**self._handle.asv_variables, "ASV_ENV_DIR": str(self.folder), "ASV_COMMIT": self.commit}
        variables["ASV_BUILD_DIR"] = str(self._source)
        variables.pop("ASV_BUILD_CACHE_DIR", None)
        return variables | {"ASV_BUILD_CACHE_DIR": wheels} if wheels else variables

    def _run_commands(self, for_installing: Mapping[str, str]) -> None:
        key, log = f"{self.commit}-{self._conditions}", self._workspace.log
        label = self._workspace.repository.label_of(self.commit)
        build, install = self._command_lines()
        if not (wheels := self._wheels.get_cache_dir(key)):
            wheels = self._wheels.create_cache_dir(key)
            if build:
                log.info(f"Building {label} for {self._handle.name}")
                self._run_lines(build, wheels, {})
        if install:
            log.info(f"Installing {label} into {self._handle.name}")
            self._run_lines(install, wheels, for_installing)
        self._wheels.finalize_cache_dir(key)

    def _command_lines(self) -> tuple[CommandLines, CommandLines]:
        build, install = self._config.build_command, self._config.install_command
        return _BUILD if build is None else build, _INSTALL if install is None else install

    def _run_lines(self, lines: list[str] | str, wheels: str, more: Mapping[str, str]) -> None:
        variables = self._asv_variables(wheels).items()
        placeholders = {
            name.removeprefix("ASV_").lower(): value for name, value in variables if name != "ASV"
        }
        for wheel in Path(wheels).glob("*.whl"):
            if placeholders.setdefault("wheel_file", str(wheel)) != str(wheel):
                raise CommandError(f"Found multiple wheels in {wheels}. Cannot decide correct one")
        for line in [lines] if isinstance(lines, str) else lines:
            command = self._workspace.asv.parse_command(line, placeholders)
            merged = {**os.environ, **more, **variables_in(self.matrix, "env"), **command.variables}
            self.run(command._replace(variables=merged, folder=command.folder or str(self._source)), wheels)

    def _make_virtual_environment(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        # The usual prompt is the folder's name, which would make any two builds' files differ.
        words = [
            self._handle.python,
            "-B",
            "-m",
            "venv",
            "--without-pip",
            "--prompt",
            "side",
            str(self.folder),
        ]
        self._handle.run(Command(words, dict(os.environ)), [])
        pip = self.folder / "bin/pip"  # the shared one would install into the shared environment
        pip.write_text(f'#!/bin/sh\nexec {shlex.quote(str(pip.with_name("python")))} -m pip "$@"\n')
        pip.chmod(0o755)

    def _share_packages(self, ahead: Sequence[str] = (), behind: Sequence[str] = ()) -> Path:
        """Puts the environment's packages on the import path with a .pth file, and returns that file."""
        shared = probe(self._handle.python)
        lines = _SHARE.format(packages=[*ahead, *self.shared_packages], prefix=shared.prefix)
        if behind:
            lines += f"import sys; sys.path.extend({list(behind)!a})\n"
        # An editable install has put the working tree on the path.
        if moved := {old: new for old in shared.path if (new := self._paths.in_checkout(old)) != old}:
            lines += f"import sys; sys.path[:] = map({moved!a}.get, sys.path, sys.path)\n"
        (file := self.packages / SHARED_PACKAGES).write_text(lines)
        return file

    def _with_shared_programs(self, variables: dict[str, str]) -> dict[str, str]:
        folders = [str(Path(self._handle.python).parent), *os.get_exec_path(variables)]
        return variables | {"PATH": os.pathsep.join(folders)}

    def _current_conditions(self) -> str:
        """A digest of the build's inputs besides the commit. A build is reused only while it is the same."""
        commands = repr([*self._command_lines(), self._config.repo_subdir])
        variables = _for_a_build({**os.environ, **variables_in(self.matrix, "env")})
        files = files_named_in(commands, Path(self._handle.asv_variables["ASV_CONF_DIR"]))
        texts = [
            commands,
            *map(str, files),
            *(each for name, each in lasting(variables).items() if name != "PATH"),
        ]
        files = list(filter(Path.is_file, files))
        if root := self._workspace.repository.git_folder:
            files += self._paths.left_in_tree(texts, root, self.commit)
        digest = conditions_of(
            commands, self._with_shared_programs(variables), files, self._watched_packages()
        )
        self._header_record = self._handle.folder / "build-headers" / f"{self.commit}-{digest}.json"
        return with_its_headers(digest, self._header_record)

    def _failure(self, error: CommandError) -> NotComparableError:
        failed = f"{self.label} does not build"
        if error.output is None:
            return NotComparableError(f"{failed}: {error}")
        output = f"{error}\n{error.output}"
        if not (errors := compiler_errors_in(output, self.checkout)):
            return NotComparableError(failed + self._advice(), output)
        log_file = self.folder / "build.log"
        log_file.write_text(output, errors="replace")
        excerpt = f"{errors.excerpt}\nThe build's whole output is in {os.path.relpath(log_file)}"
        return NotComparableError(f"{failed}: {errors.first}", excerpt)


def _for_a_build(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not name.startswith(_NOT_FOR_A_BUILD)}
