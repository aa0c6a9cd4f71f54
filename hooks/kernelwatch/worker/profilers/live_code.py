"""Where this process keeps its machine code, and permission for a profiler to ptrace it."""

import ctypes
import gc
import mmap
import os
import sys
from bisect import bisect_right
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

_PR_SET_PTRACER = 0x59616D61
# The most bytes of code in each function. libc picks one of several versions, which have no symbols.
_COPYING = {"memcpy": 0x900, "memset": 0x300}
_libc = ctypes.CDLL(None)


class MemoryMapping(NamedTuple):
    start: int
    end: int
    offset: int
    file: str


def mappings() -> list[MemoryMapping]:
    """This process's executable memory mappings. Empty except on Linux."""
    executable = []
    with suppress(FileNotFoundError):
        for line in os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines():
            span, rights, offset, _, _, *file = line.split(maxsplit=5)
            start, end = (int(each, 16) for each in span.split("-"))
            if rights.startswith("r-x"):
                executable.append(MemoryMapping(start, end, int(offset, 16), "".join(file)))
    return executable


def allow_ptrace_by_children() -> None:
    """Lets child processes ptrace this one. By default, Ubuntu's kernels allow only its ancestors to."""
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PTRACER, ctypes.c_ulong(os.getpid()), 0, 0, 0)


@cache  # a process is profiled for one case, after its first call
def numba_functions() -> list[Any]:
    """The Numba functions that have been compiled for the CPU, other than Numba's own."""
    kind = getattr(sys.modules.get("numba.core.registry"), "CPUDispatcher", None)
    dispatchers = [each for each in gc.get_objects() if type(each) is kind] if kind else []
    return [
        each for each in dispatchers if each.overloads and not each.py_func.__module__.startswith("numba.")
    ]


class FunctionNames:
    """Names addresses that have no symbol: Numba's compiled functions, and libc's memcpy and memset."""

    def __init__(self) -> None:
        starts = {}
        for function in numba_functions():
            for version in function.overloads.values():
                address = version.library.get_pointer_to_function(version.fndesc.mangled_name)
                page = address - address % mmap.PAGESIZE  # each has its own pages
                starts[page] = function.py_func.__name__
        self._starts = sorted(starts.items())
        self._copying = {name: ctypes.cast(_libc[name], ctypes.c_void_p).value or 0 for name in _COPYING}
        self._copying["memcpy"] = ctypes.cast(_libc.memmove, ctypes.c_void_p).value or 0

    def at(self, address: int, is_in_a_file: bool) -> str:
        if is_in_a_file:
            return next(
                (name for name, at in self._copying.items() if 0 <= address - at < _COPYING[name]), ""
            )
        below = bisect_right(self._starts, address, key=lambda each: each[0])
        return self._starts[below - 1][1] if below and address - self._starts[below - 1][0] < 2**20 else ""
