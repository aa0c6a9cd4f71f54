"""A timed call as an open case. It lasts while the benchmark waits for its timer to return."""

import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import islice
from statistics import median
from typing import Any

from kernelwatch.model.cases import Case
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.measurements import Measurement, RunConditions
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.worker.observers import Overhead, metrics_of, watched
from kernelwatch.worker.profilers import ProfiledCall
from kernelwatch.worker.sources.open_case import OpenCase, slowed
from kernelwatch.worker.sources.plain.call_recorder import is_plain_iterator
from kernelwatch.worker.sources.timed_calls.call import TimedCall, variables_of
from kernelwatch.worker.sources.timed_calls.devices import description_of, device_for
from kernelwatch.worker.timers.timer import CallTimer

PRESCRIBED_ROUNDS = "prescribed rounds"  # the fallback of a test that fails on any further call
_MOST_ITEMS = 10**7  # an iterator that has more is taken to be endless


class OpenTimedCall(OpenCase):
    call: TimedCall | None = None  # until the benchmark reaches its timer

    def __init__(self, case: Case, plan: Plan, observers: Sequence[str]) -> None:
        super().__init__(case, plan, observers, None)
        self.has_ended = False
        self._notes: list[str] = []
        self._timing: Timing | None = None
        self._may_be_probed = False
        self._setup = ExitStack()
        self._setup.enter_context(watched(self._observers, "setup"))

    def begin(self, call: TimedCall) -> None:
        """Makes the first call, which shows what a sample must wait for."""
        self.call = call
        call.prepare()
        self._setup.close()
        with watched(self._observers, "first call"):
            result = call.function(*call.args, **call.kwargs)
            device = self._device_for(call, result)
            complete = self._completion_of(result)
            device.sync()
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
            result = self._one_sample(self.call, 1)
        self.call.finish()
        self.has_ended = True
        return result

    def run_prescribed_rounds(self, call: TimedCall) -> Any:
        """Takes the place of `begin`, the samples and `end`."""
        assert call.rounds
        self.call, result = call, None
        self._setup.close()
        self.timer = CallTimer(self._device_for(call, None), call.function)
        for _ in range(call.rounds.warmup + call.rounds.timed):
            call.prepare()
            result = self._one_sample(call, call.rounds.iterations)
        call.finish()
        del call.seconds[: call.rounds.warmup]
        self._timing = Timing(call.rounds.iterations, median(call.seconds), [list(call.seconds)])
        self._notes.append("timed in the rounds that it prescribes, since it fails on further calls")
        self.has_ended = True
        return result

    def close(self) -> Measurement:
        fallbacks = frozenset([PRESCRIBED_ROUNDS] if self._timing else ())
        return Measurement(
            self.case,
            "ok",
            timing=self._timing,
            check=CheckResult(outputs=("result",) if self._may_be_probed and not self._timing else ()),
            conditions=RunConditions(device=description_of(self.timer.device), fallbacks=fallbacks),
            metrics=metrics_of(self._observers, Overhead()),
            run_notes=self._notes,
        )

    def _one_sample(self, call: TimedCall, number: int) -> Any:
        self.timer.device.sync()
        started = time.perf_counter()
        for _ in range(number):
            result = call.function(*call.args, **call.kwargs)
            _wait_for_jax(result)
        self.timer.device.sync()
        call.seconds.append((time.perf_counter() - started) / number)
        return result

    def _device_for(self, call: TimedCall, result: Any) -> Any:
        if self.case.probes and "numpy" in sys.modules:
            from kernelwatch.worker.sources.timed_calls.slots import array_slots

            self._may_be_probed = bool(array_slots(call, self.case.locator))
        held = variables_of(call.function).values()
        return device_for([result, *call.inputs().values(), *held, call.function, *call.nearby])

    def _completion_of(self, result: Any) -> Callable[[Any], object] | None:
        """Completes the first result. Returns what completes a later one, if a call only starts the work."""
        if is_plain_iterator(result) and type(result).__name__ in ("generator", "map", "filter"):
            _drain(result)
            if not list(islice(result, 1)):
                self._notes.append("its time includes running the iterator that it returns")
                return _drain
        return _wait_for_jax if _wait_for_jax(result) else None

    def _profiled_call(self) -> ProfiledCall:
        return ProfiledCall(self.timer.call, self.timer.device.sync, self.timer.preparations)


def _drain(iterator: Any) -> None:
    deque(islice(iterator, _MOST_ITEMS), maxlen=0)


def _wait_for_jax(result: Any) -> bool:
    """Whether the result holds any of JAX's arrays."""
    if not (jax := sys.modules.get("jax")):
        return False
    arrays = [each for each in jax.tree.leaves(result) if isinstance(each, jax.Array)]
    return bool([each.block_until_ready() for each in arrays])
