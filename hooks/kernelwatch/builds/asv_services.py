"""What the harness needs from asv. `asv_plugin` implements these, so that no other folder imports asv."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

MatrixKey = tuple[str, str]  # a kind of entry in asv's matrix (req, env or env_nobuild), and its name
Matrix = dict[MatrixKey, str | None]  # None leaves an entry out


def variables_in(matrix: Matrix, *kinds: str) -> dict[str, str]:
    """The matrix's entries of these kinds. A build gets `env`, and a benchmark `env_nobuild` too."""
    return {name: value for (kind, name), value in matrix.items() if kind in kinds and value is not None}


class CommandError(Exception):
    """A program failed, or timed out. `output` is None if the command could not even be read."""

    def __init__(self, message: str, output: str | None = None) -> None:
        super().__init__(message)
        self.output = output


class Command(NamedTuple):
    words: list[str]
    variables: dict[str, str]
    return_codes: Collection[int] | None = (0,)  # those that mean success; None allows any
    folder: str | None = None  # to run in


class Log(Protocol):
    """Progress on the terminal. A line may stay open until `flush`, so call that before printing."""

    def info(self, message: str) -> None: ...
    def warning(self, message: str) -> None: ...
    def error(self, message: str) -> None: ...
    def flush(self) -> None: ...


class Repository(Protocol):
    """The measured project's history, in git or Mercurial.

    An implementer may assume that no name starts with `-` or `^`. It must leave the user's working tree as it
    is, give full hashes, list commits newest first along first parents, and raise CommandError on a failure.
    """

    git_folder: Path | None  # None unless this is a git repository

    def pull(self) -> None: ...
    def hash_of(self, name: str) -> str | None: ...
    def label_of(self, commit: str) -> str: ...
    def branch_name(self, configured: str | None) -> str: ...
    def commits_of(self, branch: str) -> list[str]: ...
    def commits_in(self, span: str) -> list[str]: ...
    def all_commits(self) -> Collection[str]: ...
    def check_out(self, commit: str, folder: Path) -> None: ...


class BuildCache(Protocol):
    """A folder for the products of each of the last few builds. Only a finalised one is found again."""

    def get_cache_dir(self, key: str) -> str | None: ...
    def create_cache_dir(self, key: str) -> str: ...
    def finalize_cache_dir(self, key: str) -> None: ...


@dataclass(eq=False)
class EnvironmentHandle(ABC):
    """An environment as asv lists it, which need not have been created yet.

    An implementer may assume that the caller holds the lock on `folder`, and calls `create` before it runs
    anything. It must write nothing to a user's own environment, and raise CommandError if a program fails.
    """

    name: str
    tool: str  # such as virtualenv, conda or existing
    python_name: str  # a version, or an interpreter's path
    folder: Path  # under asv's env_dir, also for a user's own environment
    matrix: Matrix
    implicit: Collection[str]  # the requirements in `matrix` that asv has added by itself
    asv_variables: Mapping[str, str]  # ASV_PROJECT and the like

    @property
    @abstractmethod
    def python(self) -> str: ...

    @property
    @abstractmethod
    def installed_commit(self) -> str | None:
        """The commit that `asv run` left in the environment itself."""

    @abstractmethod
    def create(self) -> None: ...

    @abstractmethod
    def uninstall_project(self) -> None: ...

    @abstractmethod
    def pip_install(self, arguments: Sequence[str], variables: Mapping[str, str]) -> None: ...

    @abstractmethod
    def run(self, command: Command, search_path: Sequence[str]) -> str:
        """Runs the command with only its own variables, within `install_timeout`. Returns its output."""


class AsvServices(Protocol):
    """asv's services during one command. An implementer must interpret the arguments as asv does."""

    log: Log

    @property
    def repository(self) -> Repository: ...

    def environments(self, specs: Sequence[str]) -> Sequence[EnvironmentHandle]:
        """The environments that the values of `-E` name, or else the configured ones. Never empty."""

    def build_cache(self, folder: Path) -> BuildCache: ...

    def parse_command(self, text: str, placeholders: Mapping[str, str]) -> Command:
        """Parses a line of `build_command` or `install_command`. Raises CommandError for a faulty one."""

    def parse_matrix(self, matrix: Any) -> dict[MatrixKey, list[str | None]]:
        """The values of each entry of the matrix. Empty if the matrix is faulty."""
