"""The edits between two commits, and which of them lie behind the files that a case loads."""

import ast
import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kernelwatch.change_impact.files import CHECKOUT, Files, differ
from kernelwatch.model.environments import PackageChange
from kernelwatch.system.git import git

COMPILED_SOURCE = re.compile(r".*\.(c|cc|cpp|cxx|h|hh|hpp|inl|cu|cuh|pyx|pxd|f|f90|rs|s|ispc)", re.IGNORECASE)
_LIBRARY = re.compile(r".*\.(so|dylib|pyd)(\.[\d.]+)?")
_PROSE = re.compile(r".*\.(md|rst)")
_PATH_OF_PROSE = rb"""(\.md|\.rst|README)["'](?!["'])"""


class Edit(NamedTuple):
    path: str  # in the repository
    before: str
    after: str


@dataclass
class Change:
    repository: Path
    commits: Sequence[str]
    files: Sequence[Files]  # base's, then head's
    distributions: Collection[str]  # the names of the project's own distributions
    untracked: Collection[str] = ()  # head's files that have not been added to git
    packages: list[PackageChange] | None = None  # those that differ, if each side has its own environment

    def is_own(self, path: str) -> bool:
        """Whether the file belongs to either commit, and not to a dependency."""
        if not Path(path).is_absolute():  # a compiler may record a source's path from the build's folder
            return any(files.names_with(Path(path).name) for files in self.files)
        return bool(self._names_of([path]))

    def edits_to(self, loaded: Iterable[str]) -> list[Edit]:
        """The edits behind these loaded files. For a shared library, that is every edited compiled source."""
        paths = set[str]()
        for name in self._names_of(loaded):
            if differ(self.files, name):
                if _LIBRARY.fullmatch(name):
                    paths.update(filter(COMPILED_SOURCE.fullmatch, self.paths))
                else:
                    paths.update(self._sources_of(name))
        edits = (Edit(path, *self._texts_of(path)) for path in sorted(paths))
        return [each for each in edits if not _is_cosmetic(each)]

    def commits_to(self, path: str) -> list[tuple[str, str]]:
        """The hash and subject of each commit that edits the file, the newest first."""
        span, literally = "..".join(self.commits), f":(top,literal){path}"
        log = git(self.repository, "log", "--no-merges", "--format=%H %s", span, "--", literally, check=False)
        return [(line[:10], line.partition(" ")[2]) for line in log.splitlines()]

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
    def paths(self) -> list[str]:
        """The files that the change edits, from the repository's root."""
        listing = git(
            self.repository, "diff", "--name-only", "--no-renames", "-z", *self.commits, "--", check=False
        )
        return list(filter(None, listing.split("\0")))

    def _names_of(self, paths: Iterable[str]) -> set[str]:
        resolved = list(map(os.path.realpath, paths))
        return {name for files in self.files for name in files.names_in_commit(resolved)}

    def _sources_of(self, name: str) -> list[str]:
        """The edited paths that share the longest suffix with an installed file's name."""
        parts = name.split("/")
        endings = ("/" + "/".join(parts[start:]) for start in range(1, len(parts)))
        alike = ([path for path in self.paths if f"/{path}".endswith(ending)] for ending in endings)
        return next(filter(None, alike), [])

    def _texts_of(self, path: str) -> list[str]:
        return [files.text_of(f"{CHECKOUT}/{path}").decode(errors="replace") for files in self.files]


def _is_cosmetic(edit: Edit) -> bool:
    if edit.path.endswith(".py"):
        with suppress(SyntaxError, ValueError):
            return ast.dump(ast.parse(edit.before)) == ast.dump(ast.parse(edit.after))
    elif COMPILED_SOURCE.fullmatch(edit.path) or edit.path.endswith(".cl"):
        before, after = (re.sub(r"//.*|/\*[\s\S]*?\*/", " ", each).split() for each in edit[1:])
        return bool(before) and before == after
    return False
