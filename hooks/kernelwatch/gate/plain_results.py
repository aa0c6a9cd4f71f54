"""Holding the results of plain benchmarks to base's. It runs in workers of its own, which take no samples."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from itertools import count

from kernelwatch.formatting.terminal import progress
from kernelwatch.gate.suite_resolution import Sides, SuiteResolution
from kernelwatch.measuring.pool import close_pools, pools_with_workers
from kernelwatch.measuring.side import Side
from kernelwatch.measuring.worker_process import TaskError
from kernelwatch.model.cases import PLAIN_RUNTIME, Case
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.results import Captures
from kernelwatch.verdicts.results import ResultDifference, ResultsVerdict, compare_results

_COMPARED_TYPES = ("time", "peakmemory")  # the others return their measure, which is judged as such
# A difference must show in this many further pairs of fresh processes; in more, while they are quick.
_FEWEST_CONFIRMATIONS, _MOST_CONFIRMATIONS, _CONFIRMING_SECONDS = 2, 6, 2.0
_LEAST_TIMEOUT, _TIMES_THE_TRIAL = 20.0, 10
_MOST_AT_ONCE = 16  # cases, since the results of each may take tens of megabytes
_MOST_NAMED = 3


@dataclass
class _Inquiry:
    case: Case
    trial: Sequence[Measurement]  # the first pair
    captures: tuple[Captures, Captures] = field(default_factory=lambda: (Captures(), Captures()))
    verdict: ResultsVerdict | None = field(default_factory=ResultsVerdict)  # None if the suite opts out
    is_open: bool = True

    def give_up(self) -> None:
        self.verdict, self.is_open = ResultsVerdict(uncompared=1), False


class PlainResults:
    def __init__(self) -> None:
        self._verdicts: dict[Case, ResultsVerdict] = {}

    def wrong_among(
        self, trials: Mapping[Case, Sequence[Measurement]], resolutions: Mapping[Case, SuiteResolution]
    ) -> Iterator[tuple[Case, Measurement]]:
        """Compares the results of these cases, given the first pair of each. Yields head's that are wrong."""
        by_module: dict[tuple[tuple[Side, ...], str], list[_Inquiry]] = {}
        for case, (base, head) in trials.items():
            sides = resolutions[case].sides
            described = sides[0].catalogue.described.get(case.benchmark, {}) if sides[0].catalogue else {}
            if not base.status == head.status == "ok" or described.get("type") not in _COMPARED_TYPES:
                continue
            if head.check.by_own_class:  # the two benchmarks may ask for different things
                self._verdicts[case] = ResultsVerdict(uncompared=1)
            elif not resolutions[case].raised_version:
                key = tuple(sides), sides[0].module_of(case)
                by_module.setdefault(key, []).append(_Inquiry(case, (base, head)))
        batches = {
            inquiries[start].case: (sides, inquiries[start : start + _MOST_AT_ONCE])
            for (sides, _), inquiries in by_module.items()
            for start in range(0, len(inquiries), _MOST_AT_ONCE)
        }
        for first in progress(list(batches), "Comparing results") if batches else ():
            sides, inquiries = batches[first]
            close_pools(pools_with_workers())
            _decide(sides, inquiries)
            for each in inquiries:
                if each.verdict:
                    self._verdicts[each.case] = replace(each.verdict, difference=None)
                    if difference := each.verdict.difference:
                        self._verdicts[each.case].agreeing += 1
                        check = CheckResult(mistakes=_mistakes(sides[0], difference))
                        yield each.case, Measurement(each.case, "wrong", difference.reason, check=check)
                each.captures, each.verdict = (Captures(), Captures()), None

    def notes(self) -> list[str]:
        compared = sum(each.agreeing for each in self._verdicts.values())
        uncompared = {case.name: each.uncompared for case, each in self._verdicts.items() if each.uncompared}
        if not compared and not uncompared:
            return []
        cases = sum(bool(each.agreeing) for each in self._verdicts.values())
        note = f"{_counted(compared, 'value')} of {_counted(cases, 'case')} compared with base's"
        if uncompared:
            names = [*uncompared][:_MOST_NAMED]
            others = f" and {len(uncompared) - len(names)} more" if len(uncompared) > len(names) else ""
            note += f"; {sum(uncompared.values())} could not be compared, in {', '.join(names)}{others}"
        return [f"{note}."]


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _decide(sides: Sides, inquiries: list[_Inquiry]) -> None:
    """Gives each a verdict. Most need only the first attempt, which is one run on each side."""
    started = time.monotonic()
    for attempt in count():
        _capture(sides, inquiries, attempt)
        inquiries = [each for each in inquiries if each.is_open]
        for each in inquiries:
            try:
                each.verdict = compare_results(*each.captures, has_perturbed=attempt > 0)
                each.is_open = bool(each.verdict.difference)
            except Exception:  # a value that no rule foresaw is no fault of the change
                each.give_up()
            if not each.is_open or (each.case.cache_key and not attempt):  # that cache was made with no seed
                each.captures = Captures(), Captures()
        inquiries = [each for each in inquiries if each.is_open]
        has_time = time.monotonic() - started < _CONFIRMING_SECONDS * len(inquiries)
        if not inquiries or attempt >= (_MOST_CONFIRMATIONS if has_time else _FEWEST_CONFIRMATIONS):
            return


def _capture(sides: Sides, inquiries: Sequence[_Inquiry], attempt: int) -> None:
    """Adds runs in fresh workers. Both sides hash alike, and otherwise than in any other attempt."""
    with ExitStack() as stack:
        workers = [stack.enter_context(_CapturingSide(side, attempt)) for side in sides]
        if all(side.module_of(inquiries[0].case) in side.may_overlap for side in sides):
            for worker in workers:
                worker.start_import(inquiries[0].case)
        # The order alternates, so that nothing which changes with the time can set the sides apart.
        for role in (1, 0) if attempt % 2 else (0, 1):
            for each in (each for each in inquiries if each.is_open):
                try:
                    captures = workers[role].capture(each, attempt, perturbs=(role, attempt) == (0, 1))
                except TaskError:
                    each.give_up()
                    continue
                if captures:
                    each.captures[role].extend(captures)
                else:
                    each.verdict, each.is_open = None, False
            workers[role].pool.close()


class _CapturingSide(Side):
    def __init__(self, timed: Side, hash_seed: int) -> None:
        variables = {**timed.interpreter.variables, "PYTHONHASHSEED": str(hash_seed)}
        super().__init__(timed.project, replace(timed.interpreter, variables=variables), timed.options)
        self._timed = timed

    def start_import(self, case: Case) -> None:
        self.pool.wake(PLAIN_RUNTIME).start("prepare_capture", case)

    def capture(self, inquiry: _Inquiry, attempt: int, perturbs: bool) -> Captures | None:
        admitted = self._timed.admit(inquiry.case, Plan())
        assert not isinstance(admitted, Measurement)  # it has run
        case, cache_dir = admitted
        timeout = _LEAST_TIMEOUT + _TIMES_THE_TRIAL * inquiry.trial[0].wall_seconds
        if attempt and case.cache_key:
            cache_dir, timeout = None, timeout + (case.cache_timeout or self.project.timeout)
        worker = self.pool.wake(PLAIN_RUNTIME)
        try:
            if not worker.task:
                self.start_import(case)
            if worker.task == "prepare_capture":
                self._forks = worker.finish(timeout + self.project.timeout)
                worker.note_helpers()
            worker.start("capture_results", case, cache_dir, attempt, perturbs)
            captures: Captures | None = worker.finish(timeout)
        except TaskError:
            self.pool.close()
            raise
        if self._forks:
            worker.end_leftovers()
        else:
            self.pool.close()
        return captures


def _mistakes(side: Side, difference: ResultDifference) -> str | None:
    """Where the wrong elements lie, and what they have in common. That needs NumPy in the environment."""
    if not difference.numbers or difference.numbers.base.size < 2:
        return None
    arrays = [(each.tobytes(), each.dtype.name, each.shape) for each in difference.numbers]
    try:
        with suppress(TaskError):
            return str(side.ask(PLAIN_RUNTIME, "describe_mistakes", arrays))
        return None
    finally:
        side.pool.close()
