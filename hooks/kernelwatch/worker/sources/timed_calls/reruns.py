"""A benchmark that allows only the calls that it prescribes. Each sample runs it again from its start."""

import time
from collections.abc import Callable
from contextlib import suppress
from statistics import median
from typing import Any

from kernelwatch.model.cases import Case
from kernelwatch.model.errors import Skip
from kernelwatch.model.measurements import Measurement, RunConditions
from kernelwatch.model.plan import Plan
from kernelwatch.worker.profilers import ProfiledCall
from kernelwatch.worker.sources.open_case import OpenCase
from kernelwatch.worker.sources.timed_calls.call import BenchmarkError, PrescribedRounds, TimedCall
from kernelwatch.worker.sources.timed_calls.devices import description_of, device_for, timed_once
from kernelwatch.worker.sources.timed_calls.open_case import check_of
from kernelwatch.worker.timers.timer import CallTimer

PRESCRIBED_ROUNDS = "prescribed rounds"  # the name of this fallback
_NOTE = "it allows only the calls that it prescribes, so each sample runs it anew"
_SECONDS_A_SAMPLE = 0.05  # after which a rerun leaves its other rounds out
_Rerun = Callable[[Callable[[TimedCall], object]], object]  # does the work in the timer's place


class RerunCase(OpenCase):
    def __init__(self, case: Case, plan: Plan, rerun: _Rerun) -> None:
        super().__init__(case, plan, (), None)
        self.timer = self._timer = _RerunTimer(rerun, 1 + (plan.planted or 0))

    def run_all_rounds(self, call: TimedCall) -> Any:
        """The benchmark's first run, which is the one that its assertions judge."""
        self._check = check_of(self.case, call)
        return self._timer.run_rounds(call, float("inf"))

    def close(self) -> Measurement:
        conditions = RunConditions(
            device=description_of(self.timer.device), fallbacks=frozenset([PRESCRIBED_ROUNDS])
        )
        return Measurement(self.case, "ok", check=self._check, conditions=conditions, run_notes=[_NOTE])

    def _profiled_call(self) -> ProfiledCall:
        raise Skip("it allows no further call")


class _RerunTimer(CallTimer):
    ignores_events, prescribed_number = True, 1

    def __init__(self, rerun: _Rerun, factor: float) -> None:
        self._rerun, self._factor, self.clock = rerun, factor, time.perf_counter
        self._seconds = 0.0

    def by_host(self, number: int) -> float:
        with suppress(BenchmarkError):  # what it used up lasts for its process, which so has only one time
            self._rerun(lambda call: self.run_rounds(call, _SECONDS_A_SAMPLE))
        return self._factor * self._seconds

    def run_rounds(self, call: TimedCall, seconds: float) -> Any:
        rounds = call.rounds or PrescribedRounds(0, 1, 1)
        self.device = device_for(call)
        for number in range(rounds.warmup + rounds.timed):
            if number == rounds.warmup:
                call.seconds.clear()
            call.prepare()
            result = timed_once(call, self.device, rounds.iterations)
            if number >= rounds.warmup and sum(call.seconds[:1000]) * rounds.iterations > seconds:
                break
        call.finish()
        self._seconds = median(call.seconds)
        return result
