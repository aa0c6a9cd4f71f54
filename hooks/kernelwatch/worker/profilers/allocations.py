"""The bytes of new memory that a call fills, whichever library or language asked for them.

The allocator is told to keep nothing that is freed, so each new page is a page fault. That is never undone,
so this profiler must be a process's last.
"""

import ctypes
import mmap
import resource
from collections.abc import Iterator
from contextlib import contextmanager

from kernelwatch.worker.profilers import ProfiledCall, Profiler

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3
_PR_SET_THP_DISABLE = 41
_SMALLEST_BYTES = 2**15


class Allocations(Profiler):
    def profile(self, target: ProfiledCall) -> int | None:
        libc, faults = ctypes.CDLL(None), []
        if not hasattr(libc, "malloc_trim"):  # glibc alone
            return None
        libc.prctl(_PR_SET_THP_DISABLE, 1, 0, 0, 0)
        for setting, value in {
            _M_TRIM_THRESHOLD: 0,
            _M_TOP_PAD: 0,
            _M_MMAP_THRESHOLD: _SMALLEST_BYTES,
        }.items():
            libc.mallopt(setting, value)

        @contextmanager
        def counting() -> Iterator[None]:
            libc.malloc_trim(0)
            before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
            yield
            faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)

        target.run(0, counting)
        return faults[0] * mmap.PAGESIZE


PROFILER = Allocations
