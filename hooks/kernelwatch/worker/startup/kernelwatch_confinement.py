"""In a side's Python: imports from the working tree lead to its own commit, and other reads are noted."""

# ruff: noqa: PTH109, PTH110, PTH114, PTH118, PTH123
import os
import sys
from importlib.machinery import BuiltinImporter, FrozenImporter, PathFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# By audit event, the argument that has a path or a command.
_PATH_AT = {"open": 0, "ctypes.dlopen": 0, "sqlite3.connect": 0, "import": 1, "exec": 0}
_PATH_AT |= {"subprocess.Popen": 1, "os.exec": 1, "os.posix_spawn": 1, "os.system": 0}


class Confinement:
    def __init__(self, tree: str, view: str, ours: list[str], log: str) -> None:
        """`view` stands for `tree`. The folders in `ours` may lie within either, but are no part of it."""
        self._tree, self._view, self._log = f"{tree}/", f"{view}/", log
        self._ours = tuple(f"{each}/" for each in ours)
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
        sys.meta_path[:] = [
            each if each in (BuiltinImporter, FrozenImporter, PathFinder) else _Led(each, self)
            for each in sys.meta_path
        ]
        places, note = _PATH_AT, self._note

        def hook(event: str, arguments: "Any") -> None:
            if event in places:
                note(event, arguments)

        sys.addaudithook(hook)

    def counterpart(self, path: str) -> str:
        real = os.path.realpath(path)
        if (name := self._name_of(f"{real}/")) is None:
            return path
        moved = f"{self._view}{name}".rstrip("/")
        return path if os.path.realpath(moved) == real else moved

    def _name_of(self, real: str) -> str | None:
        is_within = real.startswith(self._tree) and not real.startswith(self._ours)
        return real.removeprefix(self._tree) if is_within else None

    def _finder_for(self, entry: str) -> "Any":
        """For an entry that is added to the import path later."""
        if (moved := self.counterpart(entry)) == entry:
            raise ImportError
        from importlib.machinery import FileFinder
        from pkgutil import get_importer

        return get_importer(moved) or FileFinder(moved)

    def _note(self, event: str, arguments: "Any") -> None:
        given = arguments[_PATH_AT[event]]
        if event == "exec":  # cached bytecode spares a module's source from being opened
            given = getattr(given, "co_filename", None)
        elif event == "open" and arguments[2] & os.O_TRUNC:
            return
        is_command = event.startswith(("subprocess.", "os."))
        folder = arguments[2] if event == "subprocess.Popen" else None
        for each in given if isinstance(given, (list, tuple)) else [given]:
            if isinstance(each, (str, bytes, os.PathLike)):
                text = os.fsdecode(each)
                for word in {text, *text.replace("=", " ").split()} if is_command else [text]:
                    try:  # noqa: SIM105
                        self._note_path(os.path.join(os.fsdecode(folder or ""), word))
                    except (OSError, ValueError):  # no path at all
                        pass

    def _note_path(self, path: str) -> None:
        if (path := os.path.join(os.getcwd(), path) if path[:1] != "/" else path) in self._seen:
            return
        self._seen.add(path)
        folder, file = os.path.split(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder)
        real = os.path.realpath(path) if os.path.islink(path) else f"{self._real_folders[folder]}/{file}"
        if (name := self._name_of(real)) is not None:
            line = f"opened:{name}\0"
        elif (path := os.path.normpath(path)).startswith(self._view) and not os.path.exists(path):
            line = f"absent:{path.removeprefix(self._view)}\0"
        else:
            return
        self._seen.add(self._log)
        with open(self._log, "ab", buffering=0) as log:
            log.write(os.fsencode(line))


class _Led:
    """The finder of an editable install, which may know the working tree's packages by their places."""

    def __init__(self, finder: "Any", confinement: Confinement) -> None:
        self._finder, self._counterpart = finder, confinement.counterpart

    def find_spec(self, name: str, *place: "Any") -> "Any":
        find = getattr(self._finder, "find_spec", None)
        spec = find(name, *place) if find else None
        if not (spec and spec.has_location) or (moved := self._counterpart(spec.origin)) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, moved) if os.path.exists(moved) else None

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._finder, name)
