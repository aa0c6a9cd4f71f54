"""Taking a time again that other work, or a throttled device, has disturbed."""

import os
import sys
import time
from collections.abc import Callable

from kernelwatch.measuring.hardware.load import LoadWatch, descendants_seconds
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.measurements import Measurement

MOST_RETAKES = 2
_VARIABLE = "KERNELWATCH_CALM_WAIT"
_SHORTEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 10.0, 120.0
_POLL_SECONDS = 0.25


class Patience:
    """A command's total budget of waiting for an idle machine: as long as it has worked, within bounds."""

    def __init__(self) -> None:
        self._started, self._waited = time.monotonic(), 0.0
        text = os.environ.get(_VARIABLE, "").strip()
        if text and not text.isdecimal():
            raise BadInputError(f"{_VARIABLE} is {text!r}; give a whole number of seconds")
        self._chosen_limit = int(text) if text else None

    def wait_for_calm(self) -> bool:
        worked = time.monotonic() - self._started - self._waited
        usual_limit = min(max(worked, _SHORTEST_WAIT_SECONDS), _LONGEST_WAIT_SECONDS)
        limit = usual_limit if self._chosen_limit is None else self._chosen_limit
        while limit:
            load = LoadWatch(descendants_seconds)
            time.sleep(_POLL_SECONDS)
            if not load.was_busy():
                return True
            if not self._waited:
                print(f"Waiting up to {limit:.0f} s for other work on this machine to end", file=sys.stderr)
            self._waited += _POLL_SECONDS
            if self._waited >= limit:
                break
        return False


def retake(
    measurements: list[Measurement], measure_again: Callable[[Case], Measurement], patience: Patience
) -> None:
    """Measures disturbed cases again. If the new time is disturbed too, the shorter one stays.

    The list is changed in place, so that an interrupt loses nothing.
    """
    for _ in range(MOST_RETAKES):
        for position, first in enumerate(measurements):
            if not (first.timing and first.was_disturbed):
                continue
            if not patience.wait_for_calm():
                return
            again = measure_again(first.case)
            if again.is_failure:
                measurements[position] = again
            elif again.timing and not (again.was_disturbed and again.timing.median > first.timing.median):
                again.metrics = first.metrics  # a retake finds the code compiled and the memory allocated
                measurements[position] = again
