"""Importing the project from its build, although a test or a script puts the repository on the path."""

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any


class BuildFinder:
    """Sources lack what a build adds, such as extensions. A build's copy of the suite is not base's."""

    def __init__(self, root: Path, places: Sequence[str]) -> None:
        self._root, self._places = root, [PurePath(each).with_suffix("").parts for each in places]
        build = os.path.realpath(os.environ.get("ASV_ENV_DIR", os.devnull))
        folders = (each for each in sys.path if each.endswith("-packages"))
        self._installed = [each for each in folders if os.path.realpath(each).startswith(f"{build}/")]

    def come_first(self) -> None:
        sys.meta_path[:] = [self, *(each for each in sys.meta_path if each is not self)]

    def import_packages_around_the_suite(self) -> None:
        for place in self._places:
            folders = (place[:end] for end in range(len(place) - 1, 0, -1))
            packages = list(
                takewhile(lambda each: self._root.joinpath(*each, "__init__.py").is_file(), folders)
            )
            if packages and PathFinder.find_spec(packages[-1][-1], self._installed):
                import_module(".".join(place[len(packages[-1]) - 1 : -1]))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        parts = tuple(name.split("."))
        place = next((each for each in self._places if each[-len(parts) :] == parts), None)
        if len(parts) > 1:
            return self._found_in(name, [str(self._root.joinpath(*place[:-1]))]) if place else None
        if place or not (spec := PathFinder.find_spec(name, self._installed)) or not spec.loader:
            return None
        # A module beside the test or the script may have the same name, and mean something else.
        usual = PathFinder.find_spec(name)
        folder = usual and usual.origin and Path(usual.origin).parent
        if folder and folder.is_relative_to(self._root):
            within = folder.relative_to(self._root).parts
            if any(within[: len(each)] == each for each in self._places):
                return None
        return self._found_in(name, self._installed)

    def _found_in(self, name: str, folders: list[str]) -> ModuleSpec | None:
        """pytest's finder, which rewrites assertions, must have its turn."""
        rewriters: Any = (each for each in sys.meta_path if type(each).__name__ == "AssertionRewritingHook")
        specs = (each.find_spec(name, folders) for each in [*rewriters, PathFinder])
        return next(filter(None, specs), None)
