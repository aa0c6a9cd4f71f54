"""asv's environments, as asv's own commands use them."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from asv import util
from asv.console import log

from kernelwatch.asv_plugin.bytecode import PIP_VARIABLES, compile_packages
from kernelwatch.asv_plugin.patches import Patch, Patches, patched
from kernelwatch.asv_plugin.process_pool import ProcessPool
from kernelwatch.asv_plugin.services import AsvEnvironment
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.pair import environment_of
from kernelwatch.builds.pins import pins_of, pip_constraints
from kernelwatch.builds.workspace import Workspace
from kernelwatch.formatting.terminal import printable
from kernelwatch.history.run import SelectedClasses
from kernelwatch.measuring.interpreter import Interpreter
from kernelwatch.measuring.side import Side
from kernelwatch.model.errors import BadInputError, NotComparableError
from kernelwatch.system.cache_folders import EXTENSIONS_FOLDER
from kernelwatch.system.locks import locked


class ExistingWithCommits:
    """Wraps a user's environment so that `asv run` can "install" commits, which are built outside it."""

    def __init__(self, workspace: Workspace, existing: Any) -> None:
        self.existing = existing
        self.build = build_environment(workspace, existing).new_build("run")

    def __getattr__(self, name: str) -> Any:
        return getattr(self.existing, name)

    @property
    def installed_commit_hash(self) -> None:
        """Makes asv call `install_project` every time. Only that knows whether a kept build still holds."""

    def can_install_project(self) -> bool:
        return True

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        try:
            self.build.install(commit_hash)
        except NotComparableError as error:
            log.error("\n".join(map(printable, [str(error), *(error.log or "").splitlines()])))
            raise util.ProcessError(
                ["build_command"], 1, "", ""
            ) from None  # asv then marks the cases as failed

    def run(self, args: list[str], **kwargs: Any) -> Any:
        return _run_in(self.build.interpreter(), args, **kwargs)


def build_environment(workspace: Workspace, env: Any) -> BuildEnvironment:
    return environment_of(
        workspace, AsvEnvironment(env.existing if isinstance(env, ExistingWithCommits) else env)
    )


def interpreter_of(workspace: Workspace, env: Any) -> Interpreter:
    """The interpreter that imports the commit which asv has installed in `env`."""
    return (
        env.build if isinstance(env, ExistingWithCommits) else build_environment(workspace, env)
    ).interpreter()


def side_of(classes: SelectedClasses, env: Any) -> Side:
    checkout = checkout_of(env).resolve() if env.can_install_project() else None
    return classes.side_in(env.name, interpreter_of(classes.workspace, env), checkout)


def checkout_of(env: Any) -> Path:
    if isinstance(env, ExistingWithCommits):
        return env.build.checkout
    return Path(env._build_root) if env.can_install_project() else Path.cwd()


def environment_patches(workspace: Workspace) -> Patches:
    return {
        Patch.OPEN_ENVIRONMENT: _open,
        Patch.OPEN_EXISTING: _open_existing,
        Patch.RUN_IN_EXISTING: lambda _, existing, args, **kwargs: _run_in(
            interpreter_of(workspace, existing), args, **kwargs
        ),
        Patch.FILL_VIRTUALENV: _fill_virtualenv,
        Patch.INSTALL_PROJECT: _install_within_pins,
        Patch.SET_UP: partial(_set_up, workspace),
        Patch.POOL: lambda _, processes=None: ProcessPool(processes),
    }


@contextmanager
def locking_environments(listing: Patch) -> Iterator[None]:
    """Locks each environment as asv lists it, which asv does before it reads any result."""
    is_listing = False

    def list_and_lock(original: Any, *arguments: Any, **options: Any) -> list[Any]:
        nonlocal is_listing
        if is_listing:  # asv lists them all to find one by its name
            return list(original(*arguments, **options))
        is_listing = True
        try:
            environments = list(original(*arguments, **options))
        finally:
            is_listing = False
        names = {env._path: env.name for env in environments if env.can_install_project()}
        for path in sorted(names):  # in one order, so that no two commands wait for each other
            locks.enter_context(locked(Path(path), f"the environment {names[path]}"))
        return environments

    with ExitStack() as locks, patched({listing: list_and_lock}):
        yield


def _open(original: Any, *arguments: Any, **options: Any) -> None:
    """Reports a faulty pyproject.toml, from which asv's constructor reads the build's requirements."""
    try:
        original(*arguments, **options)
    except ValueError as error:
        if type(error).__name__ != "TOMLDecodeError":  # of tomllib or of tomli
            raise
        raise BadInputError(f"cannot read pyproject.toml: {error}") from None


def _open_existing(original: Any, *arguments: Any) -> None:
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # for every process that starts in it, asv's own too
    original(*arguments)


def _fill_virtualenv(original: Any, env: Any) -> None:
    with patch.dict(os.environ, PIP_VARIABLES):
        original(env)
    compile_packages(env)


def _install_within_pins(original: Any, env: Any, *arguments: Any) -> None:
    handle = AsvEnvironment(env)
    with patch.dict(os.environ, pip_constraints(pins_of(handle), handle.folder)):
        original(env, *arguments)


def _set_up(workspace: Workspace, original: Any, envs: list[Any], **options: Any) -> None:
    environments = [build_environment(workspace, env) for env in envs]
    if workspace.project.suite_mentions("(from|import) kernelwatch"):  # asv runs a plain suite on any Python
        for environment in environments:
            environment.require_recent_python()
    original(envs, **options)
    for environment in environments:
        environment.prepare()


def _run_in(interpreter: Interpreter, args: list[str], **kwargs: Any) -> Any:
    added = {key: value for key, value in kwargs.pop("env", {}).items() if os.environ.get(key) != value}
    variables = {**interpreter.variables, **added}
    variables.pop(EXTENSIONS_FOLDER, None)  # only workers keep PyTorch's extensions between commands
    # asv's script removes PYTHONPATH from the import path, unless this is set.
    variables["ASV_PYTHONPATH"] = variables.get("ASV_PYTHONPATH") or variables["PYTHONPATH"]
    return util.check_output([interpreter.python, *args], env=variables, **kwargs)
