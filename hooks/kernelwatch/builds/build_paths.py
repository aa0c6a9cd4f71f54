"""Redirecting a build's paths into the working tree, from `{conf_dir}` or a variable, to the checkout."""

import filecmp
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwatch.builds.working_tree import with_paths_redirected
from kernelwatch.system.git import git


@dataclass(frozen=True)
class BuildPaths:
    tree: Path | None
    checkout: Path
    excluded: Sequence[Path]  # folders in the tree that belong to no commit

    def in_checkout(self, path: str) -> str:
        """The commit's version of the path, if it has one."""
        name = self._name_of(path)
        if name is None or not (self.checkout / name).exists():
            return path
        return f"{self.checkout / name}/" if path.endswith("/") else str(self.checkout / name)

    def in_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        if not self.tree:
            return dict(variables)
        return {
            name: with_paths_redirected(value, self.tree, self.in_checkout)
            for name, value in variables.items()
        }

    def in_command(self, word: str) -> str:
        """Redirects the word's paths, except to a script edited since the commit. See `recipes_for`."""

        def unless_edited(path: str) -> str:
            committed = self.in_checkout(path)
            is_edited = (
                committed != path and Path(path).is_file() and not filecmp.cmp(path, committed, shallow=False)
            )
            return path if is_edited else committed

        return with_paths_redirected(word, self.tree, unless_edited) if self.tree else word

    def left_in_tree(self, texts: Iterable[str], repository: Path, commit: str) -> list[Path]:
        """The working-tree paths in `texts` that a build may still read: files, and uncommitted folders."""
        if not self.tree:
            return []
        named: dict[Path, Path | None] = {}

        def note(path: str) -> str:
            named[Path(path)] = self._name_of(path)
            return path

        for text in texts:
            with_paths_redirected(text, self.tree, note)
        return [
            path
            for path, name in named.items()
            if name and name.parts and path.exists()
            if path.is_file() or not git(repository, "cat-file", "-t", f"{commit}:{name}", check=False)
        ]

    def _name_of(self, path: str) -> Path | None:
        real = Path(os.path.realpath(path))
        if (
            not self.tree
            or not real.is_relative_to(self.tree)
            or any(map(real.is_relative_to, self.excluded))
        ):
            return None
        is_in_environment = any((each / "pyvenv.cfg").exists() for each in (real, real.parent))
        return None if is_in_environment else real.relative_to(self.tree)
