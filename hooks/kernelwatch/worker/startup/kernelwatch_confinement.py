"""Keeps a side's Python from measuring the working tree in place of its commit.

Imports from the working tree are redirected to the commit's files. Other reads of it are logged, and
gate/confinement.py judges the log.
"""

# ruff: noqa: PTH100, PTH109, PTH110, PTH113, PTH114
import os
import sys
from importlib._bootstrap_external import source_from_cache
from importlib.machinery import BuiltinImporter, FileFinder, FrozenImporter, PathFinder
from io import FileIO

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The functions that open a file or start a program: the modules that have each, its name, and the argument
# with the path or the command. An audit hook would see more, but it doubles the time of some Python code.
_OPENING = [
    (("_io", "io", "builtins"), "open", 0),
    (("_io", "io"), "open_code", 0),
    (("os",), "open", 0),
    (("_imp",), "create_dynamic", 0),
    (("_ctypes",), "dlopen", 0),
]
_STARTING = [(("_posixsubprocess",), "fork_exec", 0), (("os",), "posix_spawn", 1), (("os",), "system", 0)]


class Confinement:
    def __init__(self, tree: str, view: str, harness_folders: list[str], log: str) -> None:
        """`view` has the commit's files, laid out as `tree`. `harness_folders` count as part of neither."""
        self._tree, self._view, self._log = f"{tree}/", f"{view}/", log
        self._harness_folders = tuple(f"{each}/" for each in harness_folders)
        self._seen: set[str] = set()
        self._real_folders: dict[str, str] = {}

    def install(self) -> None:
        sys.path[:] = map(self.counterpart, sys.path)
        sys.path_hooks.insert(0, self._finder_for)
        sys.path_importer_cache.clear()
        for name, module in list(sys.modules.items()):  # a .pth file may have imported some
            names = getattr(module, "__dict__", {})
            place = names.get("__file__") or next(iter(names.get("__path__", ())), None)
            if place and self.counterpart(place) != place:
                del sys.modules[name]
        for position, finder in enumerate(sys.meta_path):
            if hasattr(finder, "find_spec") and finder not in (BuiltinImporter, FrozenImporter, PathFinder):
                sys.meta_path[position] = _RedirectedFinder(finder, self)
        for functions, note in ((_OPENING, self._note_file), (_STARTING, self._note_command)):
            for module_names, name, position in functions:
                try:
                    modules = list(map(__import__, module_names))
                    traced = _TracedFunction(getattr(modules[0], name), position, note, self._note_absent)
                except (ImportError, AttributeError):
                    continue
                for module in modules:
                    setattr(module, name, traced)

    def counterpart(self, path: str) -> str:
        """The same place in the view, for a path in the working tree. Any other path stays."""
        real = os.path.realpath(path)
        if (name := self._name_of(f"{real}/")) is None:
            return path
        moved = f"{self._view}{name}".rstrip("/")
        return path if os.path.realpath(moved) == real else moved

    def _name_of(self, real: str) -> str | None:
        is_within = real.startswith(self._tree) and not real.startswith(self._harness_folders)
        return real.removeprefix(self._tree) if is_within else None

    def _finder_for(self, entry: str) -> "Any":
        """For an entry that is added to the import path later."""
        if (moved := self.counterpart(entry)) == entry or os.path.isfile(entry):
            raise ImportError
        from pkgutil import get_importer

        return get_importer(moved) or FileFinder(moved)

    def _note_command(self, command: "Any") -> None:
        for each in command if isinstance(command, (list, tuple)) else [command]:
            for word in {text := os.fsdecode(each), *text.replace("=", " ").split()}:
                self._note_file(word)

    def _note_file(self, file_or_spec: "Any") -> None:
        path = os.fsdecode(getattr(file_or_spec, "origin", file_or_spec))
        if (path := path if path[:1] == "/" else f"{os.getcwd()}/{path}") in self._seen:
            return
        self._seen.add(path)
        # A module with cached bytecode is imported without its source being opened.
        folder, file = os.path.split(
            source_from_cache(path) if ".cpython-" in path and path[-4:] == ".pyc" else path
        )
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        real = f"{self._real_folders[folder]}/{file}"
        if name := self._name_of(os.path.realpath(real) if os.path.islink(real) else real):
            self._write("opened", name)

    def _note_absent(self, path: "Any") -> None:
        path = os.path.abspath(os.fsdecode(path or ""))
        checkout = f"{os.environ.get('ASV_ENV_DIR')}/project/"  # to which the view's files link
        for root in (self._view, checkout):
            if path.startswith(root) and path[-4:] != ".pyc":
                self._write("absent", path.removeprefix(root))

    def _write(self, kind: str, name: str) -> None:
        with FileIO(self._log, "a") as log:
            log.write(os.fsencode(f"{kind}:{name}\0"))


class _TracedFunction:
    """Wraps a C function and logs each call. Unlike a Python function, it does not bind as a method."""

    def __init__(self, function: "Any", position: int, note: "Any", note_absent: "Any") -> None:
        self.__wrapped__, self.__module__ = function, function.__module__
        self._position, self._note, self._note_absent = position, note, note_absent

    def __call__(self, /, *arguments: "Any", **named: "Any") -> "Any":
        try:  # noqa: SIM105
            self._note(arguments[self._position] if arguments else named.get("file") or named["path"])
        except (OSError, TypeError, ValueError, LookupError):  # no path, but a descriptor or a mistake
            pass
        try:
            return self.__wrapped__(*arguments, **named)
        except FileNotFoundError as error:
            self._note_absent(error.filename)
            raise

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:  # as for `os.open in os.supports_dir_fd`
        return other is self or other is self.__wrapped__

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> str:
        return str(self.__wrapped__.__name__)


class _RedirectedFinder:
    """Wraps an editable install's finder, and redirects what it finds in the working tree to the view."""

    def __init__(self, finder: "Any", confinement: Confinement) -> None:
        self._finder, self._counterpart = finder, confinement.counterpart

    def find_spec(self, name: str, *place: "Any", **named: "Any") -> "Any":
        spec = self._finder.find_spec(name, *place, **named)
        if not (spec and spec.has_location) or (moved := self._counterpart(spec.origin)) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, moved) if os.path.exists(moved) else None

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._finder, name)
