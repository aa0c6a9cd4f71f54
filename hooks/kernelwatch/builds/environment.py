"""The interface that leads from a commit to an interpreter."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from kernelwatch.builds.asv_services import EnvironmentHandle, Matrix
from kernelwatch.builds.commit_build import CommitBuild
from kernelwatch.builds.recipes import Recipe
from kernelwatch.builds.workspace import Workspace
from kernelwatch.measuring.interpreter import Interpreter, probe, require_python


class BuildEnvironment(ABC):
    """A Python with the project's dependencies, on top of which any number of commits can be built.

        environment.prepare()
        build = environment.new_build("base")
        build.install(commit)
        interpreter = build.interpreter()

    `ManagedEnvironment` is one that asv creates, and `UserEnvironment` is the one that `-E existing:` names.

    An implementer may assume that the caller holds the lock on `handle.folder`, that `prepare` comes first,
    and that commits are given by their full hashes.

    It must guarantee that a build's interpreter imports the harness, and takes the project's modules from
    that build alone; that installing one build changes no other; and that nothing is written to the working
    tree or to an environment that belongs to the user. A program that fails raises CommandError.
    """

    def __init__(self, workspace: Workspace, handle: EnvironmentHandle) -> None:
        self.workspace, self.handle, self.name = workspace, handle, handle.name

    @property
    @abstractmethod
    def spec(self) -> str:
        """The value of `-E` that selects it."""

    @property
    @abstractmethod
    def matrix(self) -> Matrix | None:
        """The environment's matrix entries, or None if a commit cannot override them."""

    @abstractmethod
    def prepare(self) -> None:
        """Makes the environment ready for builds and workers. A second call is quick."""

    @abstractmethod
    def interpreter(self) -> Interpreter:
        """The interpreter of the environment itself, with whatever is installed there."""

    @abstractmethod
    def new_build(self, name: str, recipe: Recipe | None = None) -> CommitBuild:
        """A build, not yet installed. The same name and recipe give the same folder in a later command."""

    @abstractmethod
    def add_dependencies(
        self, builds: Sequence[CommitBuild], rebuild: Callable[[CommitBuild], None]
    ) -> set[str]:
        """Installs both builds' dependencies, if allowed to. Returns the names of the edited ones."""

    def require_recent_python(self) -> None:
        if version := re.fullmatch(r"[a-z]*(\d+)\.(\d+)[.\w]*", self.handle.python_name):
            require_python([*map(int, version.groups())], f"the environment {self.name}")
        else:  # only the interpreter itself can tell
            self.handle.create()
            require_python(probe(self.handle.python).version, self.handle.python_name)
