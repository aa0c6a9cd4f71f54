"""Isolating a side from the user's working tree, which holds head's files, or those of neither commit."""

import filecmp
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from kernelwatch.builds.checkouts import tracked_in
from kernelwatch.builds.configurations import Configuration
from kernelwatch.system.git import git


def working_tree_root(config: Configuration, commits: Sequence[str]) -> Path | None:
    """The root of the user's checkout, if any. If `repo` is a URL, the current folder may be in a clone."""
    if Path(config.repo, ".git").exists():
        return Path(config.repo).resolve()
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / ".git").exists():
            is_a_clone = any(git(folder, "cat-file", "-t", each, check=False) for each in commits)
            return folder.resolve() if is_a_clone else None
    return None


def harness_folders(root: Path | None, *folders: Path | str) -> list[Path]:
    """`folders` and the harness's own folders, which may lie in the working tree but belong to no commit."""
    resolved = (Path(each).resolve() for each in (*folders, sys.prefix, Path(__file__).parents[1]))
    return [each for each in resolved if root and not root.is_relative_to(each)]


@dataclass
class WorkingTree:
    root: Path
    checkouts: Sequence[Path]  # base's, then head's
    excluded: Sequence[Path]  # see `harness_folders`
    is_head: bool  # whether head is a snapshot of it

    @cached_property
    def committed(self) -> list[set[str]]:
        """The files of each commit."""
        return [tracked_in(checkout) for checkout in self.checkouts]

    @cached_property
    def staged(self) -> set[str]:
        return tracked_in(self.root) if (self.root / ".git").exists() else set()

    @cached_property
    def untracked(self) -> set[str]:
        """The files that are head's although they have yet to be added."""
        return self.committed[1] - self.committed[0] - self.staged if self.is_head else set()

    def is_committed(self, path: Path) -> bool:
        """Whether either commit has this file or folder."""
        name = os.path.relpath(path, self.root)
        return any(name in files or name in _folders_of(files) for files in self.committed)

    def shared(self, with_later: bool, suite: Path | None) -> Iterator[Path]:
        """The files and whole folders that neither commit has, such as downloaded data.

        Other tracked files are included only if `with_later`. No folder above `suite` is listed whole.
        """
        committed = set[str]().union(*self.committed)
        excluded = {str(each.relative_to(self.root)) for each in self.excluded if self.root in each.parents}
        folders = _folders_of(committed | self.staged | excluded | {str(suite or "")})
        withheld = committed | excluded | (set() if with_later else self.staged)
        to_list = [self.root]
        for folder in to_list:
            for entry in folder.iterdir():
                name = str(entry.relative_to(self.root))
                if name in folders and name not in excluded:
                    if entry.is_dir() and not entry.is_symlink():
                        to_list.append(entry)
                elif name not in withheld and entry.name not in (".git", "__pycache__"):
                    yield Path(name)

    def counterpart(self, path: str, view: Path) -> str:
        """The same path among a side's files. A path to something that both sides share stays as it is."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root) or any(map(real.is_relative_to, self.excluded)):
            return path
        moved = view / real.relative_to(self.root)
        if Path(os.path.realpath(moved)) == real or not (os.path.lexists(real) or os.path.lexists(moved)):
            return path
        return f"{moved}/" if path.endswith("/") else str(moved)

    def is_the_same_in(self, view: Path, name: str) -> bool:
        in_view, in_tree = view / name, self.root / name
        if not (in_view.is_file() and in_tree.is_file()):
            return in_view.is_file() == in_tree.is_file()
        with suppress(OSError):
            return in_view.samefile(in_tree) or filecmp.cmp(in_view, in_tree, shallow=False)
        return False


def _folders_of(names: Iterable[str]) -> set[str]:
    nearest = {name.rpartition("/")[0] for name in names}
    return {str(each) for name in nearest for each in (PurePosixPath(name), *PurePosixPath(name).parents)}


def with_paths_redirected(text: str, root: Path, redirect: Callable[[str], str]) -> str:
    """The text may be one path, a list such as PATH, or flags such as `-I/src/lib -O2`."""
    within = rf"(?:{re.escape(str(root))}(?![\w.-])|(?<![\w.}}/-])/|(?<=-[IL])/)[^\s:;,'\"]*"
    return os.pathsep.join(
        redirect(part)
        if part.startswith("/") and os.path.lexists(part)
        else re.sub(within, lambda match: redirect(match[0]), part)
        for part in text.split(os.pathsep)
    )
