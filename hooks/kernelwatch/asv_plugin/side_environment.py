"""A thin environment that holds one commit, and borrows its dependencies from one of asv's or the user's."""

import hashlib
import os
import shlex
import shutil
import sysconfig
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import Distribution, distributions
from pathlib import Path
from typing import Any
from unittest.mock import patch

from asv import util
from asv.build_cache import BuildCache
from asv.environment import Environment, ExistingEnvironment
from asv.plugins.conda import _find_conda
from packaging.utils import canonicalize_name

from kernelwatch.asv_plugin.pip_settings import LACKS_A_TOOL, with_any_tools
from kernelwatch.asv_plugin.recipes import TAGS, Recipe, files_named_in
from kernelwatch.builds.build_paths import BuildPaths
from kernelwatch.builds.checkouts import check_out, lead_links_home
from kernelwatch.builds.compiler_errors import is_a_fault_in_source
from kernelwatch.builds.compiler_wrappers import headers_from_outside, wrapped_compilers
from kernelwatch.builds.conditions import conditions_of, record_headers, with_its_headers
from kernelwatch.builds.kept_tools import isolated_source, tools_for
from kernelwatch.builds.missing_tools import fetch_tools, unmet_requirements
from kernelwatch.builds.pins import CONDA_TYPES
from kernelwatch.builds.working_tree import ours_beside, tree_of
from kernelwatch.measuring.interpreter import Interpreter, bytecode_for, probe
from kernelwatch.measuring.path_injection import build_tools
from kernelwatch.system.variables import lasting

# asv's defaults would fetch every dependency again for each side, and override the matrix's pins.
_BUILD = ["python -m pip wheel --no-deps -w {build_cache_dir} {build_dir}"]
_INSTALL = ["in-dir={env_dir} python -m pip install --no-deps --force-reinstall {wheel_file}"]
# NVIDIA's loader looks for its libraries under site.PREFIXES, not along sys.path.
_BORROW = "import site; list(map(site.addsitedir, {packages!r})); site.PREFIXES.append({prefix!r})\n"

_BORROWING_FILE = "kernelwatch-shared.pth"
_CONDITIONS_FILE = "kernelwatch-conditions"

_NOT_FOR_A_BUILD = ("KERNELWATCH_", "PWD")


class _Wheels(BuildCache):  # type: ignore[misc]
    """asv keeps builds by their commit alone."""

    def __init__(self, conf: Any, root: Path, conditions: Callable[[], str]) -> None:
        super().__init__(conf, str(root))
        self._conditions, self._name = conditions, ""

    def get_cache_dir(self, commit_hash: str) -> Any:
        self._name = f"{commit_hash}-{self._conditions()}"
        return super().get_cache_dir(self._name)

    def create_cache_dir(self, commit_hash: str) -> Any:
        return super().create_cache_dir(self._name)

    def finalize_cache_dir(self, commit_hash: str) -> None:
        super().finalize_cache_dir(self._name)


class SideEnvironment(Environment):  # type: ignore[misc]
    matches_python_fallback = False  # asv looks through every subclass for a type of environment

    def __init__(
        self, conf: Any, shared: Any, folder: str, cache_dir: Path, recipe: Recipe | None = None
    ) -> None:
        self.__dict__ = dict(vars(shared))
        self.shared, self._lent_from, self.recipe = shared, cache_dir, recipe or Recipe()
        self.tool_name = shared.tool_name
        self.is_borrowed = isinstance(shared, ExistingEnvironment)
        self._lender, root = python_of(shared), Path(shared._path)
        self._paths, self._conditions = BuildPaths(None, Path(), []), ""
        self._keeps_tools = self._has_used_kept_tools = False
        self._cache, self.is_new = _Wheels(conf, root, lambda: self._conditions), False
        self._tools: Path | None = None
        if self.recipe.build or self.recipe.matrix:
            digest = hashlib.sha256(repr([self.recipe.build, self.recipe.matrix]).encode()).hexdigest()[:8]
            folder = f"{folder}-{digest}"
            self._cache = _Wheels(conf, root / "sides" / folder, lambda: self._conditions)
        for key, value in self.recipe.build.items():
            setattr(self, f"_{key}", value)
        own = {
            (TAGS[kind], name): value for (kind, name), value in self.recipe.matrix.items() if kind in TAGS
        }
        variables = (shared._tagged_env_vars | own).items()
        self._tagged_env_vars = {key: value for key, value in variables if value is not None}
        self._path, self._pip_variables = str(root / "sides" / folder), dict[str, str]()
        self._build_root = str(Path(self._path, "project"))
        self._global_env_vars = shared._global_env_vars | {"ASV_ENV_DIR": self._path}
        self._build_command: Any = _BUILD if self._build_command is None else self._build_command
        self._install_command: Any = _INSTALL if self._install_command is None else self._install_command

    @property
    def name(self) -> str:
        return str(self.shared.name)

    @property
    def packages(self) -> Path:
        return next(Path(self._path).glob("lib/*/site-packages"))

    @property
    def checkout(self) -> Path:
        return Path(self._build_root)

    def checkout_project(self, repo: Any, commit_hash: str) -> None:
        self._set_commit_hash(commit_hash)
        if repo.dvcs == "git":
            check_out(Path(repo._path), commit_hash, self.checkout)
        else:
            repo.checkout(self._build_root, commit_hash)
        if self._paths.tree:
            lead_links_home(self.checkout, self._paths.tree)
        self._borrow()

    def create(self) -> None:
        """It is made anew for each commit."""

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        tree = tree_of(conf, [commit_hash]) if repo.dvcs == "git" else None
        ours = ours_beside(tree, conf.env_dir, probe(self._lender).prefix, self._lent_from)
        self._paths, self._source = BuildPaths(tree, self.checkout, ours), (Path(repo._path), commit_hash)
        self._conditions, stamp = self._present_conditions(), Path(self._path, _CONDITIONS_FILE)
        if self.installed_commit_hash and not (stamp.exists() and stamp.read_text() == self._conditions):
            self._set_installed_commit_hash(None)
        if self.installed_commit_hash == commit_hash:
            super().install_project(conf, repo, commit_hash)
        else:
            install = partial(self._install_anew, conf, repo, commit_hash)
            if self.is_borrowed:
                with_any_tools(install, self._fetch_tools)
            else:
                self._with_kept_tools(install)
            stamp.write_text(self._conditions)
            record_headers(self._header_record, headers_from_outside(Path(self._path)))
        # A benchmark finds the same variables whether the build was kept or not.
        self._set_build_dirs(str(self.checkout / (self._repo_subdir or "")), None)
        if self.is_borrowed:  # from here on the user's own interpreter runs the commit
            (self.packages / _BORROWING_FILE).unlink(missing_ok=True)

    def note_conditions(self) -> None:
        """Takes the packages that there are now for those that it was built with."""
        Path(self._path, _CONDITIONS_FILE).write_text(self._present_conditions())

    def _install_anew(self, conf: Any, repo: Any, commit_hash: str, pip: dict[str, str]) -> None:
        self._pip_variables = pip
        self._make()
        super().install_project(conf, repo, commit_hash)

    def _with_kept_tools(self, install: Callable[[dict[str, str]], None]) -> None:
        self._keeps_tools, self._has_used_kept_tools = True, False
        try:
            install({})
        except util.ProcessError as error:  # a build may ask for further tools once it has started
            if not self._has_used_kept_tools or is_a_fault_in_source(f"{error.stdout}{error.stderr}"):
                raise
            self._keeps_tools = False
            install({})

    def _fetch_tools(self, said: str) -> Path | None:
        """A build in isolation would not find the environment's PyTorch, and may leave an extension out."""
        lender = probe(self._lender)
        path = [*lender.path, *build_tools(self._lent_from, self._lender, lender.version)]
        unmet = unmet_requirements(self.checkout / (self._repo_subdir or ""), path, lender.version)
        if unmet and LACKS_A_TOOL.search(said):
            self._tools = fetch_tools(unmet, self.find_executable("python"), self._lender, self._lent_from)
        return self._tools

    def own_distributions(self) -> list[Distribution]:
        """The project's, as opposed to those that were installed because it needs them."""
        found = list(distributions(path=[str(self.packages)]))
        named = [each for each in found if canonicalize_name(each.name) == canonicalize_name(self._project)]
        return named or [each for each in found if each.read_text("direct_url.json")]

    def own_modules(self) -> list[str]:
        return sorted(_modules_in(self.packages))

    def project_modules(self) -> list[str]:
        """Its own modules, without those of its dependencies."""
        own = {each.name for each in self.own_distributions()}
        theirs, ours = set[str](), set[str]()
        for each in distributions(path=[str(self.packages)]):
            (ours if each.name in own else theirs).update(
                file.parts[0].partition(".")[0] for file in each.files or ()
            )
        return [name for name in self.own_modules() if name.partition(".")[0] not in theirs - ours]

    def borrowing_interpreter(self, others: Collection[str] | None = None) -> Interpreter:
        """The user's own, with this commit ahead of its packages. It hides the `others` that this lacks."""
        own = self.own_modules()
        others = [str(self._project).replace("-", "_")] if others is None else others
        absent = [name for name in others if not any(f"{each}.".startswith(f"{name}.") for each in own)]
        order = {"own": own, "absent": absent, "sites": [str(self.packages)]}
        lent = Interpreter.existing(self._lender, self._lent_from, **order).importing_from(self.packages)
        variables = {**lent.variables, **self._global_env_vars}
        variables["PATH"] = os.pathsep.join([str(Path(self._path, "bin")), variables["PATH"]])
        return replace(lent, variables=variables, overrides=self.env_vars)

    def run(self, args: list[str], **kwargs: Any) -> Any:
        """For asv's own discovery and runner, under `asv run` in a user's environment."""
        return run_in(self.borrowing_interpreter(), args, **kwargs)

    def run_executable(self, executable: str, args: list[str], **kwargs: Any) -> Any:
        variables = self._paths.in_variables(_for_a_build(kwargs.pop("env", os.environ)))
        variables |= self._pip_variables | {"VIRTUAL_ENV": self._path, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        variables = self._with_lender(variables)
        variables |= isolation_of(self.shared)
        executable, *args = map(self._paths.in_command, [executable, *args])
        if kwargs.get("cwd"):
            kwargs["cwd"] = self._paths.in_command(kwargs["cwd"])
        if self.is_borrowed:
            variables |= bytecode_for(self._lender, self._lent_from)
            if "install" in args:  # the environment's own copy and dependencies do not count
                variables |= {"PIP_NO_DEPS": "1", "PIP_IGNORE_INSTALLED": "1"}
            elif "pip wheel" in " ".join([executable, *args[:3]]):  # the variable would also hold for tools
                args.append("--no-deps")
        elif self._keeps_tools and (python := self._kept_tools([executable, *args], variables, kwargs)):
            executable, args = (
                str(python),
                ["-m", "pip", *args[args.index("wheel") :], "--no-build-isolation"],
            )
            variables["PATH"] = os.pathsep.join([str(python.parent), variables["PATH"]])
            self._has_used_kept_tools = True
        beside_the_config = {"ASV_CONF_DIR": self._paths.own(self._global_env_vars["ASV_CONF_DIR"])}
        with (
            patch.dict(self._global_env_vars, beside_the_config),
            wrapped_compilers(variables, self._lent_from, Path(self._path)) as variables,
        ):
            return super().run_executable(
                executable, args, env=variables, **kwargs | {"display_error": False}
            )

    def _kept_tools(self, command: list[str], variables: dict[str, str], how: dict[str, Any]) -> Path | None:
        source = isolated_source(command, variables, Path(how.get("cwd") or "."))
        return source and tools_for(source, self._lender, variables, Path(self.shared._path, "build-tools"))

    def find_executable(self, executable: str) -> str:
        if Path(executable).is_absolute():
            return executable
        if executable == "conda" and self.shared.tool_name == "conda":
            return str(_find_conda())
        folders = [str(Path(self._path, "bin")), str(Path(self._lender).parent)]
        return str(util.which(executable, folders + os.get_exec_path() * self.is_borrowed))

    def _uninstall_project(self) -> None:
        """A new folder holds nothing."""

    def _with_lender(self, variables: dict[str, str]) -> dict[str, str]:
        folders = [str(Path(self._lender).parent), *os.get_exec_path(variables)]
        return variables | {"PATH": os.pathsep.join(folders)}

    def _present_conditions(self) -> str:
        """A kept build is good only while these stay the same."""
        commands = repr([self._build_command, self._install_command, self._repo_subdir])
        variables = _for_a_build({**os.environ, **self.build_env_vars})
        files = files_named_in(commands, Path(self._global_env_vars["ASV_CONF_DIR"]))
        texts = [
            commands,
            *map(str, files),
            *(variables[name] for name in lasting(variables) if name != "PATH"),
        ]
        files = [*filter(Path.is_file, files), *self._paths.left_in(texts, *self._source)]
        lender = probe(self._lender)
        packages = [*lender.path, sysconfig.get_path("purelib")] if self.is_borrowed else [lender.packages]
        found = conditions_of(commands, self._with_lender(variables), files, packages)
        self._header_record = Path(self.shared._path, "build-headers", f"{self._source[1]}-{found}.json")
        return with_its_headers(found, self._header_record)

    def _make(self) -> None:
        self.is_new = True
        shutil.rmtree(self._path, ignore_errors=True)
        # The usual prompt is the folder's name, which would make any two sides' files differ.
        command = [self._lender, "-B", "-m", "venv", "--without-pip", "--prompt", "side", self._path]
        util.check_call(command, dots=False)
        pip = Path(self._path, "bin", "pip")  # the shared one would install into the shared environment
        pip.write_text(f'#!/bin/sh\nexec {shlex.quote(str(pip.with_name("python")))} -m pip "$@"\n')
        pip.chmod(0o755)

    def _borrow(self) -> None:
        lender = probe(self._lender)
        borrowed = lender.path if self.is_borrowed else [lender.packages]
        borrowed = [str(self._tools), *borrowed] if self._tools else borrowed
        lines = _BORROW.format(packages=borrowed, prefix=lender.prefix)
        if self.is_borrowed:  # tools for the build, where that environment has none
            tools = build_tools(self._lent_from, self._lender, lender.version)
            lines += f"import sys; sys.path.extend({tools!a})\n"
        if moved := {each: own for each in lender.path if (own := self._paths.own(each)) != each}:
            lines += (
                f"import sys; sys.path[:] = map({moved!a}.get, sys.path, sys.path)\n"  # an editable install
            )
        (self.packages / _BORROWING_FILE).write_text(lines)


def _for_a_build(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not name.startswith(_NOT_FOR_A_BUILD)}


def _modules_in(folder: Path, prefix: str = "") -> Iterator[str]:
    """A namespace package may have further parts elsewhere, so its members stand for it."""
    for entry in folder.iterdir():
        name = entry.name if entry.is_dir() else entry.name.partition(".")[0]
        if name.isidentifier() and not name.startswith("__"):
            if entry.is_dir() and not any(entry.glob("__init__.*")):
                yield from _modules_in(entry, f"{prefix}{name}.")
            elif entry.is_dir() or entry.suffix in (".py", ".so"):
                yield prefix + name


def isolation_of(environment: Any) -> dict[str, str]:
    """Unlike a virtualenv's, conda's Python looks into the user's own site-packages."""
    return {"PYTHONNOUSERSITE": "True"} if environment.tool_name in CONDA_TYPES else {}


def python_of(environment: Any) -> str:
    is_existing = isinstance(environment, ExistingEnvironment)
    return str(environment._executable if is_existing else environment.find_executable("python"))


def run_in(interpreter: Interpreter, args: list[str], **kwargs: Any) -> Any:
    """asv's script removes PYTHONPATH from the import path, unless ASV_PYTHONPATH is set."""
    given = {key: value for key, value in kwargs.pop("env", {}).items() if os.environ.get(key) != value}
    variables = {**interpreter.variables, **given}
    variables["ASV_PYTHONPATH"] = variables.get("ASV_PYTHONPATH") or variables["PYTHONPATH"]
    return util.check_output([interpreter.python, *args], env=variables, **kwargs)
