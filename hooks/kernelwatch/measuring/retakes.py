"""Taking a time again that other work, or a throttled device, has disturbed."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

from kernelwatch.measuring.hardware.processor import BUSY_LOAD, busy_seconds, usable_cores
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.measurements import Measurement, is_disturbed

ATTEMPTS = 2  # after the first
_VARIABLE = "KERNELWATCH_CALM_WAIT"
_SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 10.0, 120.0
_GLANCE_SECONDS = 0.25


class Load:
    """What processes other than this one and its descendants do from now on."""

    def __init__(self) -> None:
        self._started, self._before = time.monotonic(), _others_seconds()

    def was_busy(self) -> bool:
        capacity = max(time.monotonic() - self._started, _GLANCE_SECONDS) * len(usable_cores())
        return _others_seconds() - self._before > BUSY_LOAD * capacity


class Patience:
    """How long one command may wait in all: as long as it has worked, within bounds."""

    def __init__(self) -> None:
        self._started, self._waited = time.monotonic(), 0.0
        text = os.environ.get(_VARIABLE, "").strip()
        if text and not text.isdecimal():
            raise BadInputError(f"{_VARIABLE} is {text!r}; give a whole number of seconds")
        self._chosen = int(text) if text else None

    def wait_for_calm(self) -> bool:
        worked = time.monotonic() - self._started - self._waited
        most = min(max(worked, _SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
        most = most if self._chosen is None else self._chosen
        while most:
            load = Load()
            time.sleep(_GLANCE_SECONDS)
            if not load.was_busy():
                return True
            if not self._waited:
                print(f"Waiting up to {most:.0f} s for other work on this machine to end", file=sys.stderr)
            self._waited += _GLANCE_SECONDS
            if self._waited >= most:
                break
        return False


def retake(
    found: list[Measurement], measure_again: Callable[[Case], Measurement], patience: Patience
) -> None:
    """In place, so an interrupt keeps what there is. Of two disturbed times, the shorter one stays."""
    for _ in range(ATTEMPTS):
        for position, first in enumerate(found):
            if not (first.timing and is_disturbed(first.notes)):
                continue
            if not patience.wait_for_calm():
                return
            again = measure_again(first.case)
            if again.is_failure:
                found[position] = again
            elif again.timing and not (
                is_disturbed(again.notes) and again.timing.median > first.timing.median
            ):
                # By now the case is compiled, and its memory is there.
                again.metrics = first.metrics
                found[position] = again


def _others_seconds() -> float:
    own = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            own += sum(process.cpu_times()[:4])
    return busy_seconds() - own
