"""The interfaces of builds/asv_services.py, on asv's objects."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from asv import environment, util
from asv.build_cache import BuildCache
from asv.console import log
from asv.environment import ExistingEnvironment, get_environments
from asv.plugins.conda import _find_conda
from asv.repo import NoSuchNameError, get_repo

from kernelwatch.asv_plugin.bytecode import PIP_VARIABLES, compile_packages
from kernelwatch.builds.asv_services import Command, CommandError, EnvironmentHandle, Matrix, MatrixKey
from kernelwatch.config.project import existing_python
from kernelwatch.measuring.interpreter import probe
from kernelwatch.model.errors import BadInputError

_KINDS_BY_TAG = {
    "build": "env",
    "nobuild": "env_nobuild",
}  # an environment's variables, as the matrix has them


class Asv:
    log = log

    def __init__(self, conf: Any) -> None:
        self._conf = conf

    @cached_property
    def repository(self) -> "_Repository":
        return _Repository(get_repo(self._conf))

    def environments(self, specs: Sequence[str]) -> list[EnvironmentHandle]:
        return list(map(AsvEnvironment, list_environments(self._conf, specs)))

    def build_cache(self, folder: Path) -> Any:
        return BuildCache(self._conf, str(folder))

    def parse_command(self, text: str, placeholders: Mapping[str, str]) -> Command:
        try:
            return Command(*util.interpolate_command(text, placeholders))
        except util.UserError as error:
            raise CommandError(str(error)) from None

    def parse_matrix(self, matrix: Any) -> dict[MatrixKey, list[str | None]]:
        try:
            entries = environment._parse_matrix(matrix)
        except (util.UserError, AttributeError, TypeError, ValueError):
            return {}
        return {key: (each or [""]) if isinstance(each, list) else [each] for key, each in entries.items()}


def list_environments(conf: Any, specs: Sequence[str]) -> list[Any]:
    """The environments that `specs` name. asv would require the configured tool, and conda may be absent."""
    environments = []
    for spec in specs or [""]:
        if python := existing_python(spec):
            probe(python)
            environments.append(ExistingEnvironment(conf, python, {}, {}))
        else:
            environments += get_environments(conf, [spec] if spec else [])
    if not environments:
        raise BadInputError("no environment is selected; check -E, --python and asv.conf.json")
    return environments


class AsvEnvironment(EnvironmentHandle):
    def __init__(self, env: Any) -> None:
        self.env = env
        matrix: Matrix = {
            ("req", name): pin for name, pin in (env._base_requirements | env._requirements).items()
        }
        matrix |= {(_KINDS_BY_TAG[tag], name): value for (tag, name), value in env._tagged_env_vars.items()}
        implicit = [name for name, pin in env._base_requirements.items() if not pin]
        super().__init__(
            env.name, env.tool_name, env.python, Path(env._path), matrix, implicit, env._global_env_vars
        )

    @property
    def python(self) -> str:
        return str(
            self.env.find_executable("python") if self.env.can_install_project() else self.env._executable
        )

    @property
    def installed_commit(self) -> Any:
        return self.env.installed_commit_hash

    def create(self) -> None:
        with _as_command_error():
            self.env.create()

    def uninstall_project(self) -> None:
        if self.env.can_install_project():
            with _as_command_error():
                self.env._uninstall_project()

    def pip_install(self, arguments: Sequence[str], variables: Mapping[str, str]) -> None:
        with _as_command_error():
            words = ["-m", "pip", "install", *arguments]
            self.env.run(words, env={**variables, **PIP_VARIABLES}, display_error=False)
            compile_packages(self.env)

    def run(self, command: Command, search_path: Sequence[str]) -> str:
        program, *arguments = command.words
        is_conda = program == self.tool == "conda"
        with _as_command_error():
            output: str = util.check_output(
                [_find_conda() if is_conda else util.which(program, search_path), *arguments],
                valid_return_codes=command.return_codes,
                timeout=self.env._install_timeout,
                display_error=False,
                env=command.variables,
                cwd=command.folder,
            )
        return output


class _Repository:
    def __init__(self, repo: Any) -> None:
        self._repo = repo
        self.git_folder = Path(repo._path) if repo.dvcs == "git" else None

    def pull(self) -> None:
        with _as_command_error():
            self._repo.pull()

    def hash_of(self, name: str) -> str | None:
        try:
            return str(self._repo.get_hash_from_name(name))
        except (NoSuchNameError, util.ProcessError, IndexError):
            return None

    def label_of(self, commit: str) -> str:
        return str(self._repo.get_decorated_hash(commit, 8))

    def branch_name(self, configured: str | None) -> str:
        return str(self._repo.get_branch_name(configured))

    def commits_of(self, branch: str) -> list[str]:
        with _as_command_error():
            return list(self._repo.get_branch_commits(branch))

    def commits_in(self, span: str) -> list[str]:
        with _as_command_error():
            return list(self._repo.get_hashes_from_range(span))

    def all_commits(self) -> Collection[str]:
        with _as_command_error():
            return set(self._repo.get_revisions(_Everything()))

    def check_out(self, commit: str, folder: Path) -> None:
        with _as_command_error():
            self._repo.checkout(os.fspath(folder), commit)


class _Everything:
    def __contains__(self, commit: str) -> bool:
        return True


@contextmanager
def _as_command_error() -> Iterator[None]:
    try:
        yield
    except util.ProcessError as error:
        raise CommandError(str(error), "\n".join(filter(None, [error.stdout, error.stderr]))) from None
