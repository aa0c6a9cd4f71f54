"""A timed call as an open case. It lasts while the benchmark waits for its timer to return."""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any

from kernelwatch.model.cases import Case
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.measurements import Measurement, RunConditions
from kernelwatch.model.plan import Plan
from kernelwatch.worker.observers import Overhead, metrics_of, watched
from kernelwatch.worker.profilers import ProfiledCall
from kernelwatch.worker.sources.open_case import OpenCase, slowed
from kernelwatch.worker.sources.plain.call_recorder import is_plain_iterator
from kernelwatch.worker.sources.timed_calls.call import TimedCall
from kernelwatch.worker.sources.timed_calls.devices import (
    description_of,
    device_for,
    timed_once,
    wait_for_jax,
)
from kernelwatch.worker.sources.timed_calls.slots import array_slots
from kernelwatch.worker.timers.timer import CallTimer

_MOST_ITEMS = 10**7  # an iterator that has more is taken to be endless


class OpenTimedCall(OpenCase):
    call: TimedCall | None = None  # until the benchmark reaches its timer

    def __init__(self, case: Case, plan: Plan, observers: Sequence[str]) -> None:
        super().__init__(case, plan, observers, None)
        self._notes: list[str] = []
        self._setup = ExitStack()
        self._setup.enter_context(watched(self._observers, "setup"))

    def begin(self, call: TimedCall) -> None:
        """Makes the first call, which shows what a sample must wait for."""
        self.call = call
        call.prepare()
        self._setup.close()
        with watched(self._observers, "first call"):
            result = call.function(*call.args, **call.kwargs)
            device = device_for(call, result)
            complete = self._completion_of(result)
            device.sync()
        self._check = check_of(self.case, call)
        is_prepared = bool(call.setup or call.teardown)
        timed: Callable[[], object] = partial(call.function, *call.args, **call.kwargs)
        if is_prepared:
            timed = lambda: call.function(*call.args, **call.kwargs)  # noqa: E731
        if complete:
            timed = partial(lambda unfinished: complete(unfinished()), timed)
        if self.plan.planted is not None:
            timed = slowed(timed, device.sync, self.plan.planted)
        self.timer = CallTimer(device, timed, (call.prepare,) if is_prepared else ())
        self.timer.after_a_sample = lambda number, seconds: call.seconds.append(seconds / number)

    def end(self) -> Any:
        """Makes the last call, whose result the benchmark gets."""
        assert self.call
        self.call.prepare()
        with watched(self._observers, "warm call"):
            result = timed_once(self.call, self.timer.device, 1)
        self.call.finish()
        return result

    def close(self) -> Measurement:
        return Measurement(
            self.case,
            "ok",
            check=self._check,
            conditions=RunConditions(device=description_of(self.timer.device)),
            metrics=metrics_of(self._observers, Overhead()),
            run_notes=self._notes,
        )

    def _completion_of(self, result: Any) -> Callable[[Any], object] | None:
        """Completes the first result. Returns what completes a later one, if a call only starts the work."""
        if is_plain_iterator(result) and type(result).__name__ in ("generator", "map", "filter"):
            _drain(result)
            if not list(islice(result, 1)):
                self._notes.append("its time includes running the iterator that it returns")
                return _drain
        return wait_for_jax if wait_for_jax(result) else None

    def _profiled_call(self) -> ProfiledCall:
        return ProfiledCall(self.timer.call, self.timer.device.sync, self.timer.preparations)


def check_of(case: Case, call: TimedCall) -> CheckResult:
    """The benchmark checks itself. Naming an output tells the gate that there are arrays to probe."""
    may_be_probed = case.probes and "numpy" in sys.modules and array_slots(call, case.locator)
    return CheckResult(outputs=("result",) if may_be_probed else ())


def _drain(iterator: Any) -> None:
    deque(islice(iterator, _MOST_ITEMS), maxlen=0)
