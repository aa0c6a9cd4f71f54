"""Telling the project's functions and objects from the suite's and from those of other libraries."""

import os
import sys
import sysconfig
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any

_HEAP_TYPE = 1 << 9
_SHORTEST_HASH = 7
_OF_SYNTAX = ("builtins", "_operator")
# What these say of an object is its representation, or they read their caller's frame.
_INTROSPECTION = {"id", "hash", "dir", "vars", "type", "getsizeof", "dumps", "dump"}
_INTROSPECTION |= {"super", "locals", "globals", "eval", "exec"}


class ProjectCode:
    def __init__(self, suite_folders: tuple[str, ...]) -> None:
        self._suite_folders = suite_folders
        self._side = Path(os.environ.get("ASV_ENV_DIR", os.devnull))  # only the project is installed there
        self._side_folders = (f"{self._side}/", f"{self._side.resolve()}/")
        self._is_projects_module = cache(self._find_out_about_module)
        self._is_projects_class = cache(self._find_out_about_class)
        self._modules = [each for name, each in list(sys.modules.items()) if self._is_projects_module(name)]
        # Such as a ufunc, or a library's function that the project offers as its own.
        self._exported = {id(each) for module in self._modules for each in _names_in(module).values()}

    def side_texts(self) -> list[str]:
        """The folder, the versions and the commit of this side's build."""
        versions = [_names_in(module).get("__version__") for module in self._modules]
        installed = self._side.glob("lib/*/site-packages/*.dist-info")
        versions += [each.stem.partition("-")[2] for each in installed]
        commit = os.environ.get("ASV_COMMIT", "")
        return [
            *(each.rstrip("/") for each in self._side_folders),
            *(each for each in versions if isinstance(each, str) and "." in each),
            *(commit[:length] for length in range(_SHORTEST_HASH, len(commit) + 1)),
        ]

    def is_the_suites(self, function: object) -> bool:
        return type(function) is FunctionType and function.__code__.co_filename.startswith(
            self._suite_folders
        )

    def owns(self, value: object) -> bool:
        """Whether it is an instance of one of the project's classes, or a function that may call into it."""
        if callable(value) and not isinstance(value, type):
            return self.is_called_by(value)
        return self._is_projects_class(type(value))  # type: ignore[arg-type]

    def may_hold_inputs(self, callee: object) -> bool:
        """Whether it is a closure, a partial or a model, and not a compiler's object."""
        is_a_model = self._is_projects_class(type(callee)) or hasattr(type(callee), "parameters")  # type: ignore[arg-type]
        return is_a_model or isinstance(callee, FunctionType | partial)

    def is_called_by(self, callee: Any) -> bool:
        """Whether calling this runs the project's code, whatever the arguments."""
        if (owner := receiver_of(callee)) is not None:
            kind: Any = owner if isinstance(owner, type) else type(owner)
            is_added = self._is_projects_module(getattr(callee, "__module__", None) or "")  # as a patch is
            return self._is_projects_class(kind) or is_added or getattr(callee, "__name__", "") == "backward"
        owner = getattr(callee, "__self__", None)
        module = getattr(callee, "__module__", None) or getattr(owner, "__name__", type(callee).__module__)
        if self._is_projects_module(module) or (id(callee) in self._exported and module not in _OF_SYNTAX):
            return True
        # What a library made at run time may wrap the project: a compiled function, a partial, a C pointer.
        library = sys.modules.get(module)
        is_a_librarys = getattr(library, getattr(callee, "__name__", ""), None) is callee
        return not is_a_librarys or (
            self._file_of(library).startswith(self._suite_folders) and not isinstance(callee, type)
        )

    def _find_out_about_class(self, kind: type) -> bool:
        for each in kind.__mro__:
            # An extension's class may name no module that exists.
            is_stray = each.__module__ == "builtins" and each.__flags__ & _HEAP_TYPE
            if is_stray or each.__module__ not in sys.modules or self._is_projects_module(each.__module__):
                return True
        return False

    def _find_out_about_module(self, name: str) -> bool:
        """Whether it is installed for this side alone, or not installed at all, as a checkout's module is."""
        file = self._file_of(sys.modules.get(name))
        if (
            not file
            or file.startswith(self._suite_folders)
            or name.partition(".")[0] in ("kernelwatch", "__main__")
        ):
            return False
        if "-packages/" in file:
            return file.startswith(self._side_folders)
        return not file.startswith(_standard_library()) and not name.startswith("asv_runner")

    @staticmethod
    def _file_of(module: object) -> str:
        return str(_names_in(module).get("__file__") or "")


def receiver_of(callee: object) -> object:
    """The object whose method this is, or None."""
    is_bound = isinstance(callee, MethodType | BuiltinMethodType | MethodWrapperType)
    owner = getattr(callee, "__self__", None) if is_bound else None
    return None if isinstance(owner, ModuleType) else owner


def is_introspection(callee: object) -> bool:
    is_standard = getattr(callee, "__module__", None) in ("builtins", "sys", "pickle", "_pickle")
    return is_standard and getattr(callee, "__name__", None) in _INTROSPECTION


def writes_through_pointers(callee: object) -> bool:
    """Whether it may write to arrays that are not among its arguments."""
    is_foreign = hasattr(callee, "restype") or "cffi" in type(callee).__module__
    return is_foreign or getattr(callee, "__name__", None) == "backward"


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib") + os.sep


def _names_in(module: object) -> dict[str, Any]:
    """Reads no attribute in the ordinary way, which would load a lazy module."""
    with suppress(AttributeError):
        return dict(object.__getattribute__(module, "__dict__"))
    return {}
