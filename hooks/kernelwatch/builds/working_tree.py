"""Keeping a side from the user's working tree, which holds head's files, or those of neither commit."""

import filecmp
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from kernelwatch.builds.checkouts import tracked_in
from kernelwatch.system.git import git


def tree_of(conf: Any, commits: Sequence[str]) -> Path | None:
    """Where `repo` is an address, the configuration may still lie in a clone of it."""
    if Path(conf.repo, ".git").exists():
        return Path(conf.repo).resolve()
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / ".git").exists():
            is_a_clone = any(git(folder, "cat-file", "-t", each, check=False) for each in commits)
            return folder.resolve() if is_a_clone else None
    return None


def ours_beside(root: Path | None, *folders: Path | str) -> list[Path]:
    """These and the harness's own. They may lie within the working tree, but are no part of any side."""
    found = (Path(each).resolve() for each in (*folders, sys.prefix, Path(__file__).parents[1]))
    return [each for each in found if root and not root.is_relative_to(each)]


@dataclass
class WorkingTree:
    root: Path
    checkouts: Sequence[Path]  # base's, then head's
    ours: Sequence[Path]
    is_head: bool  # whether head is a snapshot of it

    @cached_property
    def committed(self) -> list[set[str]]:
        """The files of each commit."""
        return [tracked_in(checkout) for checkout in self.checkouts]

    @cached_property
    def staged(self) -> set[str]:
        return tracked_in(self.root)

    @cached_property
    def untracked(self) -> set[str]:
        """The files that are head's although they have yet to be added."""
        return self.committed[1] - self.committed[0] - self.staged if self.is_head else set()

    def is_committed(self, path: Path) -> bool:
        """Whether either commit has this file or folder."""
        name = os.path.relpath(path, self.root)
        return any(name in files or name in _folders_of(files) for files in self.committed)

    def shared(self, with_later: bool, beside: Path | None) -> Iterator[Path]:
        """The files and whole folders that neither commit has, such as downloaded data.

        Those that were committed at some other time count only `with_later`. No folder above `beside`
        is given whole.
        """
        own = set[str]().union(*self.committed)
        folders = _folders_of(own | self.staged | {str(beside or "")})
        ours = {str(each.relative_to(self.root)) for each in self.ours if self.root in each.parents}
        withheld, folders = own | ours | (set() if with_later else self.staged), folders | _folders_of(ours)
        to_list = [self.root]
        for folder in to_list:
            for entry in folder.iterdir():
                name = str(entry.relative_to(self.root))
                if name in folders and name not in ours:
                    to_list += [entry] * (entry.is_dir() and not entry.is_symlink())
                elif name not in withheld and entry.name not in (".git", "__pycache__"):
                    yield Path(name)

    def counterpart(self, path: str, view: Path) -> str:
        """What stands for a path among a side's files. A path to something that both share stays as it is."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root) or any(map(real.is_relative_to, self.ours)):
            return path
        moved = view / real.relative_to(self.root)
        if Path(os.path.realpath(moved)) == real or not (os.path.lexists(real) or os.path.lexists(moved)):
            return path
        return f"{moved}{'/' * path.endswith('/')}"

    def is_the_same_in(self, view: Path, name: str) -> bool:
        mine, theirs = view / name, self.root / name
        if not (mine.is_file() and theirs.is_file()):
            return mine.is_file() == theirs.is_file()
        with suppress(OSError):
            return mine.samefile(theirs) or filecmp.cmp(mine, theirs, shallow=False)
        return False


def _folders_of(names: Iterable[str]) -> set[str]:
    nearest = {name.rpartition("/")[0] for name in names}
    return {str(each) for name in nearest for each in (PurePosixPath(name), *PurePosixPath(name).parents)}


def redirected(variables: Mapping[str, str], root: Path, lead: Callable[[str], str]) -> dict[str, str]:
    """With each path in a value replaced by what `lead` makes of it."""
    return {name: with_paths_led(value, root, lead) for name, value in variables.items()}


def with_paths_led(text: str, root: Path, lead: Callable[[str], str]) -> str:
    """The text may be one path, a list such as PATH, or flags such as `-I/src/lib -O2`."""
    within = rf"(?:{re.escape(str(root))}(?![\w.-])|(?<![\w.}}/-])/|(?<=-[IL])/)[^\s:;,'\"]*"
    return os.pathsep.join(
        lead(part)
        if part.startswith("/") and os.path.lexists(part)
        else re.sub(within, lambda found: lead(found[0]), part)
        for part in text.split(os.pathsep)
    )
