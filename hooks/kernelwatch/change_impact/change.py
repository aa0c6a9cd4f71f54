"""The edits between two commits, and which of them lie behind the files that a case loads."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from kernelwatch.change_impact.files import CHECKOUT, Files, differ
from kernelwatch.model.environments import PackageChange
from kernelwatch.system.git import git

COMPILED_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|h|hh|hpp|inl|cu|cuh|pyx|pxd|f|f90|rs|s|ispc)", re.IGNORECASE)
LIBRARY = re.compile(r".*\.(so|dylib|pyd)(\.[\d.]+)?")
_PROSE = re.compile(r".*\.(md|rst)")
_PATH_OF_PROSE = rb"""(\.md|\.rst|README)["'](?!["'])"""


@dataclass
class Change:
    repository: Path
    commits: Sequence[str]
    files: Sequence[Files]  # base's, then head's
    distributions: Collection[str]  # the names of the project's own distributions
    untracked: Collection[str] = ()  # head's files that have not been added to git
    dependencies: Collection[str] = ()  # the top-level modules that a build has beside the project's
    packages: list[PackageChange] | None = None  # those that differ, if each side has its own environment

    def is_own(self, path: str) -> bool:
        """Whether the file belongs to either commit, and not to a dependency."""
        if not Path(path).is_absolute():  # a compiler may record a source's path from the build's folder
            return any(files.names_with(Path(path).name) for files in self.files)
        names = (files.names_in_commit([os.path.realpath(path)]) for files in self.files)
        return any(not self.is_a_dependency(name) for each in names for name in each)

    def is_a_dependency(self, name: str) -> bool:
        """Whether the named file is of a package that one commit needs in a version of its own."""
        return re.split(r"[/.]", name.partition("site-packages/")[2])[0] in self.dependencies

    def sources_of(self, name: str) -> list[str]:
        """The edited paths behind a named file. For a library, that is every edited compiled source."""
        if "/" not in name or self.is_a_dependency(name) or not differ(self.files, name):
            return []
        if LIBRARY.fullmatch(name):
            return list(filter(COMPILED_SOURCE.fullmatch, self.paths))
        label, _, path = name.partition("/")
        if label == CHECKOUT:
            return [path] if path in self.paths else []
        parts = name.split("/")
        endings = ("/" + "/".join(parts[start:]) for start in range(1, len(parts)))
        alike = ([path for path in self.paths if f"/{path}".endswith(ending)] for ending in endings)
        nearest = next(filter(None, alike), [])
        # Many files are called `__init__.py`, so a name alone does not tell which one was installed.
        copied = [
            path
            for path in nearest
            if all(files.text_of(name) == files.text_of(f"{CHECKOUT}/{path}") for files in self.files)
        ]
        imported_as = "/" + name.rpartition("site-packages/")[2]
        return copied or [path for path in nearest if f"/{path}".endswith(imported_as)]

    def edits_only_prose(self) -> bool:
        """Whether only Markdown and reStructuredText changed, with the same builds, so no case need run.

        A document that the suite or the package names, as a parser's benchmark might, counts as data.
        """
        if not self.paths or not all(map(_PROSE.fullmatch, self.paths)):
            return False
        built = {name for files in self.files for name in files.contents if not name.startswith(CHECKOUT)}
        if any(differ(self.files, name) for name in built):
            return False
        folders = {re.escape(path.partition("/")[0]).encode() for path in self.paths}
        named = re.compile(rb"""%b|["'/](%b)["'/]""" % (_PATH_OF_PROSE, b"|".join(folders)))
        return not any(named.search(self.files[1].text_of(name)) for name in built if name.endswith(".py"))

    @cached_property
    def commit_count(self) -> int:
        """How many commits head has that base lacks, without merges."""
        span = "..".join(self.commits)
        return int(git(self.repository, "rev-list", "--count", "--no-merges", span, "--", check=False) or 0)

    @cached_property
    def paths(self) -> list[str]:
        """The files that the change edits, from the repository's root."""
        listing = git(
            self.repository, "diff", "--name-only", "--no-renames", "-z", *self.commits, "--", check=False
        )
        return list(filter(None, listing.split("\0")))
