"""The paths into the working tree that a build is given, as by `{conf_dir}` or a variable."""

import filecmp
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kernelwatch.builds.working_tree import redirected, with_paths_led
from kernelwatch.system.git import git


@dataclass(frozen=True)
class BuildPaths:
    tree: Path | None
    checkout: Path
    ours: Sequence[Path]

    def own(self, path: str) -> str:
        """The commit's version, if it has one."""
        name = self._name_of(path)
        is_there = name is not None and (self.checkout / name).exists()
        return f"{self.checkout / str(name)}{'/' * path.endswith('/')}" if is_there else path

    def in_variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        return redirected(variables, self.tree, self.own) if self.tree else dict(variables)

    def in_command(self, word: str) -> str:
        """A build script that was mended since still serves old commits; see also `recipes_for`."""

        def unless_mended(path: str) -> str:
            own = self.own(path)
            is_mended = own != path and Path(path).is_file() and not filecmp.cmp(path, own, shallow=False)
            return path if is_mended else own

        return with_paths_led(word, self.tree, unless_mended) if self.tree else word

    def left_in(self, texts: Iterable[str], repository: Path, commit: str) -> list[Path]:
        """The files that these texts name in the working tree, and the folders that the commit lacks."""
        named: dict[Path, Path | None] = {}

        def note(path: str) -> str:
            named[Path(path)] = self._name_of(path)
            return path

        for text in texts if self.tree else ():
            with_paths_led(text, self.tree or Path(), note)
        return [
            path
            for path, name in named.items()
            if name and name.parts and path.exists()
            if path.is_file() or not git(repository, "cat-file", "-t", f"{commit}:{name}", check=False)
        ]

    def _name_of(self, path: str) -> Path | None:
        real = Path(os.path.realpath(path))
        if not self.tree or not real.is_relative_to(self.tree) or any(map(real.is_relative_to, self.ours)):
            return None
        is_an_environments = any((each / "pyvenv.cfg").exists() for each in (real, real.parent))
        return None if is_an_environments else real.relative_to(self.tree)
