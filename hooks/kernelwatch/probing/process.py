"""The process in which one side runs a case's probes. After a crash or a hang, another starts."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from kernelwatch.measuring.pool import close_pools, pools_with_workers
from kernelwatch.measuring.side import Isolation, Side
from kernelwatch.measuring.timeouts import limit_for
from kernelwatch.measuring.worker_process import TaskError, TaskMemoryError, TaskTimeoutError
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement, TaskFailure
from kernelwatch.model.plan import Plan
from kernelwatch.model.probes import OWN_INPUT, SIZES, VALUES, Judgement, Probe, ProbeRun, ProbeSurvey

# A probe has hung after this long, and a multiple of the time that it should take.
_HANG_SECONDS, _TIMES_AS_LONG = 1.0, 10
_PATIENT_SECONDS, _COMPILING_SECONDS = 4.0, 4.0
_JUDGING_SECONDS = 15.0


class Bounds(NamedTuple):
    seconds: float  # about how long the probe should take
    bytes: int | None  # the most that it may add to its process
    is_patient: bool  # whether to make sure that a hang is one
    may_take_longer: bool  # since its size is larger, and nothing says how the work grows


class ProbeProcess:
    def __init__(
        self, side: Side, case: Case, outputs: Sequence[str], has_two_classes: bool, isolation: Isolation
    ) -> None:
        self._side, self._case, self._isolation = side, case, isolation
        self._arguments = case, tuple(outputs), has_two_classes
        self.timeout: float | None = None  # in place of the case's own
        self.others: list[ProbeProcess] = []
        self._is_running = self._may_compile = False
        self._first_seconds: float | None = None  # of its first probe, which had to compile the most
        self._least_seconds = math.inf
        self._compiled_sizes: set[str] = set()  # those that have run in this process

    def run(self, probe: Probe, file: Path, file_of_base: Path | None, bounds: Bounds) -> ProbeRun:
        if probe.kind == VALUES and not (self._is_running and probe.size in self._compiled_sizes):
            # Whatever must be compiled is compiled here, so that a hang on the values shows quickly.
            self.run(Probe(SIZES, probe.size), file, None, bounds)
        try:
            seconds = self._limit_for(probe, bounds)
            run: ProbeRun = self._ask(
                "run_probe", probe, seconds, file, file_of_base, most_bytes=bounds.bytes
            )
        except TaskTimeoutError as error:
            return ProbeRun(
                status="broken", reason=f"it gives no answer within {error.seconds:.0f} s", hit_a_limit=True
            )
        except TaskError as error:
            return ProbeRun(
                status="broken" if error.is_fatal else "void",
                reason=str(error),
                hit_a_limit=isinstance(error, TaskMemoryError),
            )
        self._may_compile = run.may_compile
        if run.status == "ran":
            self._first_seconds = self._first_seconds or run.seconds
            self._least_seconds = min(self._least_seconds, run.seconds)
            self._compiled_sizes.add(probe.size)
        if run.status == "broken":  # it may have damaged the process's memory
            self.end(is_sound=False)
        return run

    def survey(self, probe: Probe) -> ProbeSurvey | None:
        try:
            survey: ProbeSurvey = self._ask("survey_probes", probe, self._longest("open"))
        except TaskError:
            return None
        return survey

    def judge(
        self,
        probe: Probe,
        file: Path,
        file_of_head: Path | None,
        survey: ProbeSurvey | None,
        most_bytes: int | None,
    ) -> list[Judgement]:
        is_slow = probe.kind == OWN_INPUT or self._may_compile
        limit = self._longest("open") if is_slow else _JUDGING_SECONDS + 2 * (self._first_seconds or 0)
        try:
            judgements: list[Judgement] = self._ask(
                "judge_probe", probe, limit, file, file_of_head, survey, most_bytes=most_bytes
            )
        except TaskError as error:
            return [Judgement("outside", str(error))]
        return judgements

    def is_more_accurate(self, probe: Probe, file: Path, file_of_head: Path) -> bool:
        try:
            return bool(
                self._ask("is_probe_more_accurate", probe, self._longest("close"), file, file_of_head)
            )
        except TaskError:  # a kernel in C may not survive another dtype
            return False
        finally:
            self.end(is_sound=False)

    def end(self, is_sound: bool = True) -> None:
        """Ends the case's fork. Its worker stays for other cases, unless a probe may have damaged it."""
        if self._is_running and (is_sound or not self._case.shares_process):
            self._side.pool.wake(self._case.runtime).start("end_probes", self._case)
            self._side.finish(self._case, self.timeout)
            self._side.pool.suspend()
        elif self._is_running:
            self._side.pool.retire(self._case.runtime)
        self._is_running = False

    def _limit_for(self, probe: Probe, bounds: Bounds) -> float:
        """The seconds after which the probe has hung. A mistake costs base a probe, and head a second try."""
        if self._first_seconds is None or probe.kind == OWN_INPUT:
            return self._longest("open")
        if bounds.is_patient:
            is_unknown = bounds.may_take_longer or (self._may_compile and probe.kind != VALUES)
            least = (self._longest("close") if is_unknown else _PATIENT_SECONDS) + 2 * self._first_seconds
        elif probe.kind == VALUES:
            least = _HANG_SECONDS + 2 * self._least_seconds
        else:
            least = (_COMPILING_SECONDS if self._may_compile else _HANG_SECONDS) + 2 * self._first_seconds
        return min(self._longest("open"), least + _TIMES_AS_LONG * bounds.seconds)

    def _ask(
        self, task: str, probe: Probe, seconds: float, *arguments: object, most_bytes: int | None = None
    ) -> Any:
        pool, runtime = self._side.pool, self._case.runtime
        try:
            if not self._is_running:
                self._start()
            (worker := pool.wake(runtime)).start(task, probe, *arguments)
            answer = worker.finish(seconds, most_bytes=most_bytes)
        except TaskError:
            pool.retire(runtime)
            self._is_running = False
            raise
        pool.suspend()
        return answer

    def _start(self) -> None:
        side, case = self._side, self._case
        if self._isolation is not Isolation.NONE:
            for other in self.others:
                other.end()
        if self._isolation is Isolation.WORKERS:
            close_pools(pools_with_workers())
        side.start_worker_for(case, Plan())
        steps = {
            "load": (case, (), (), self._isolation is not Isolation.WORKERS),
            "start_probes": self._arguments,
        }
        for task, arguments in steps.items():
            side.pool.wake(case.runtime).start(task, *arguments)
            if isinstance(answer := side.finish(case, self.timeout), Measurement):
                raise TaskError(TaskFailure(str(answer.reason)))
        self._is_running, self._compiled_sizes = True, set()

    def _longest(self, task: str) -> float:
        return limit_for(task, self._case, self.timeout, self._side.project.timeout).seconds
