"""Ending a comparison within its time budget, whatever it is doing then."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from kernelwatch.system.interrupts import RETRY_SECONDS, when_dropped

_RESERVE_SECONDS = 1.5  # for ending a build or the workers, and writing the report


class TimeBudget(NamedTuple):
    seconds: float
    started: float  # when the command did, by the monotonic clock; a shell's process may be older


class BudgetSpent(BaseException):
    """Like Ctrl-C, it passes through handlers of ordinary errors."""


@contextmanager
def time_budget(budget: TimeBudget | None, afterwards: float = 0.0) -> Iterator[None]:
    """Raises BudgetSpent in time to end within the budget, with `afterwards` seconds to spare."""
    if budget is None:
        yield
        return

    def stop(*_: object) -> None:
        raise BudgetSpent

    remaining = budget.seconds - _RESERVE_SECONDS - afterwards - (time.monotonic() - budget.started)
    if remaining <= 0:
        raise BudgetSpent
    earlier = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, remaining)
    try:
        with when_dropped(BudgetSpent, lambda: signal.setitimer(signal.ITIMER_REAL, RETRY_SECONDS)):
            yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, earlier)
