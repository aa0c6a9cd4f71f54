"""Whether other work keeps the machine busy."""

import os
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from kernelwatch.measuring.hardware.processor import usable_cores

SHORTEST_WATCH_SECONDS = 0.2  # twenty of the scheduler's ticks
_BUSY_LOAD = 0.2  # the share of all cores; well above the scheduler's rounding in the shortest watch


class LoadWatch:
    """Watches from its creation. `workers_seconds` gives the running total of our workers' processor time."""

    def __init__(self, workers_seconds: Callable[[], float]) -> None:
        self._workers_seconds = workers_seconds
        self._started, self._before = time.monotonic(), self._others_seconds()

    def was_busy(self) -> bool:
        capacity = max(time.monotonic() - self._started, SHORTEST_WATCH_SECONDS) * len(usable_cores())
        return self._others_seconds() - self._before > _BUSY_LOAD * capacity

    def _others_seconds(self) -> float:
        return busy_seconds() - sum(os.times()[:4]) - self._workers_seconds()


def busy_seconds() -> float:
    """The total busy time of the cores that this process may use, by any process, steal time included."""
    usable = usable_cores()
    cores = (times for core, times in enumerate(psutil.cpu_times(percpu=True)) if core in usable)
    return float(
        sum(getattr(times, kind, 0) for times in cores for kind in ("user", "nice", "system", "steal"))
    )


def descendants_seconds(process_id: int | None = None) -> float:
    """The processor time of all running descendants. Listing them is too slow to do around a sample."""
    total = 0.0
    for process in psutil.Process(process_id).children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total
