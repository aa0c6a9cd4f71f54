"""Keeping each of a kernel's threads on a core of its own.

Threads that wake often land on one core, where a barrier costs a whole time slice; and two cores of a
virtual machine can differ in speed. The threads are found by watching, so any runtime's pool is covered.
"""

import os
import resource
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_WATCH_SECONDS = 0.02  # several time slices, so that threads which share a core all show
_PATIENCE_SECONDS = 0.4  # OpenBLAS spins on for a while after it has computed a reference
_LEAST_SHARE = 0.1  # of the busiest thread's time
_ACCOUNTED_FOR = 0.9


class Pinning:
    def __init__(self) -> None:
        self._cores = sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else []
        self._pinned = False

    def pin(self, call: Callable[[], object], first_core: int | None = None) -> None:
        """Pins the threads that `call` keeps busy. Without `first_core`, only if they fill every core."""
        if len(self._cores) < 2:
            return
        patience = time.perf_counter() + _PATIENCE_SECONDS
        with suppress(OSError):  # a thread may have ended
            while True:
                busy = _busy_threads(call)
                if any(len(os.sched_getaffinity(thread)) < len(self._cores) for thread in busy):
                    return  # the runtime or the user has placed them
                if len(busy) <= len(self._cores) or time.perf_counter() > patience:
                    break
            fits = len(busy) == len(self._cores) or (first_core is not None and len(busy) < len(self._cores))
            if fits:
                self._pinned = True
                for position, thread in enumerate(busy, first_core or 0):
                    os.sched_setaffinity(thread, {self._cores[position % len(self._cores)]})

    def release(self) -> None:
        """Unpins every thread, including those started since `pin`, which inherited a single core."""
        for thread in _thread_seconds() if self._pinned else ():
            with suppress(OSError):
                os.sched_setaffinity(thread, self._cores)
        self._pinned = False


def _busy_threads(call: Callable[[], object]) -> list[int]:
    """The threads that work in a call. Empty if it starts threads or processes, which would inherit a pin."""
    before, total_before, end = _thread_seconds(), _total_seconds(), time.perf_counter() + _WATCH_SECONDS
    call()
    while time.perf_counter() < end:
        call()
    total = _total_seconds() - total_before
    spent = {thread: now - before[thread] for thread, now in _thread_seconds().items() if thread in before}
    if not spent or sum(spent.values()) < _ACCOUNTED_FOR * total:
        return []
    return sorted(thread for thread in spent if spent[thread] >= _LEAST_SHARE * max(spent.values()))


def _thread_seconds() -> dict[int, float]:
    seconds = {}
    for thread in (int(entry.name) for entry in Path("/proc/self/task").iterdir()):
        with suppress(OSError):
            seconds[thread] = time.clock_gettime(~thread << 3 | 6)  # Linux's id of a thread's CPU clock
    return seconds


def _total_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
