"""Taking probes through the sides: base runs them, head runs those that base could, and base judges.

With one side, that side's outputs are judged against its reference.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from operator import gt
from pathlib import Path
from tempfile import TemporaryDirectory

from kernelwatch.measuring.side import Isolation, Side
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.probes import Judgement, Probe, ProbeRun, ProbeSurvey
from kernelwatch.probing.process import Bounds, ProbeProcess
from kernelwatch.probing.sizes import dimensions_of, growth

_FEWEST_PROBES = 2  # that a side runs of each batch, however long they take to set up
_LONGEST_OWED_SECONDS = 0.1
_MOST_BYTES, _BYTES_AN_ELEMENT = 10**9, 200
_MOST_BREAKDOWNS = 6
_TRIES_TO_CONFIRM = 2  # since a race condition may spare one call


@dataclass
class Budget:
    """The seconds that one side may spend on a batch of probes."""

    at_work: float
    in_all: float  # with compilation
    breakdowns: int = _MOST_BREAKDOWNS  # crashes and hangs, each of which costs a new process

    def spend(self, run: ProbeRun) -> None:
        self.at_work -= run.seconds_at_work
        self.in_all -= run.seconds
        self.breakdowns -= run.status == "broken" and not run.seconds

    def allows(self, seconds: float) -> bool:
        return self.at_work > seconds and self.in_all > 0 and self.breakdowns > 0


@dataclass
class Attempt:
    """One probe on its way through the sides."""

    probe: Probe
    files: list[Path]  # by side
    runs: list[ProbeRun]


class Trials:
    def __init__(
        self,
        processes: Sequence[ProbeProcess],
        folder: Path,
        own_size: str,
        listed_sizes: Collection[str] = (),
    ) -> None:
        self._own_size, self.listed_sizes = own_size, listed_sizes
        self.processes, self._folder, self._numbers = processes, folder, count()
        self.small: Probe | None = None  # the case at the size at which `surveys` describe it
        self.surveys: list[ProbeSurvey] = []  # by side
        self.left_out = 0  # probes that no time was left for

    def run(self, probes: Iterable[Probe], budgets: Sequence[Budget] = ()) -> list[Attempt]:
        """The probes that base ran. Each side runs all its probes in a row, since they may share a GPU."""
        attempts = [self._new_attempt(probe) for probe in probes]
        for side in range(len(self.processes)):
            kept: list[Attempt] = []
            for attempt in attempts:
                seconds = self._expected_seconds(attempt, side)
                is_owed = len(kept) < _FEWEST_PROBES and seconds < _LONGEST_OWED_SECONDS
                if budgets and not is_owed and not budgets[side].allows(seconds):
                    self.left_out += 1
                    continue
                attempt.runs.append(self._run(attempt, side))
                if budgets:
                    budgets[side].spend(attempt.runs[-1])
                if side or len(self.processes) == 1 or attempt.runs[0].status == "ran":
                    kept.append(attempt)
            attempts = kept
        return attempts

    def judge(self, attempt: Attempt) -> Judgement:
        """The judgement on the last side."""
        last, is_alone = attempt.runs[-1], len(self.processes) == 1
        if last.agrees:
            return Judgement("right")
        if last.status == "void" or (is_alone and last.status == "refused"):
            return Judgement("outside", last.reason)
        if is_alone and last.status == "broken":
            return Judgement("wrong", last.reason, is_costly=last.hit_a_limit)
        if last.status != "ran" and self._may_be_refused(attempt):
            return Judgement("outside", last.reason)
        judgements = self._judgements(
            attempt, attempt.files[-1] if last.status == "ran" and not is_alone else None
        )
        if is_alone:
            return judgements[0]
        if judgements[0].outcome != "right":
            return Judgement("outside", judgements[0].reason)
        return (
            judgements[-1]
            if last.status == "ran"
            else Judgement("wrong", last.reason, is_costly=last.hit_a_limit)
        )

    def is_right_on_base(self, attempt: Attempt) -> bool:
        return attempt.runs[0].status == "ran" and self._judgements(attempt, None)[0].outcome == "right"

    def try_one(self, probe: Probe) -> Judgement:
        return next(map(self.judge, self.run([probe])), Judgement("outside"))

    def confirm(self, attempt: Attempt) -> Judgement:
        """Judges a failure again, in new processes. Base's first outputs must be right there too."""
        judgement = Judgement("outside")
        for _ in range(_TRIES_TO_CONFIRM):
            again = self._new_attempt(attempt.probe)
            for side, process in enumerate(self.processes):
                process.end(is_sound=False)
                # A kernel may keep something of the first size that it sees.
                if self.small and self.small != attempt.probe:
                    self._run(self._new_attempt(self.small), side, compares=False)
                again.runs.append(self._run(again, side, is_patient=True))
                if side + 1 < len(self.processes) and again.runs[-1].status != "ran":
                    return Judgement("outside")
            if (judgement := self.judge(again)).outcome != "right":
                break
        if len(self.processes) == 1 or judgement.outcome in ("right", "outside"):
            return judgement
        if not self.is_right_on_base(attempt):
            return Judgement("outside")
        is_better = again.runs[-1].status == "ran" and self.processes[0].is_more_accurate(
            again.probe, *again.files
        )
        return Judgement("right") if is_better else judgement

    def _may_be_refused(self, attempt: Attempt) -> bool:
        """Whether the probe leaves a range that the class's inputs keep to, such as that of its labels."""
        dimensions = zip(dimensions_of(attempt.probe.size), dimensions_of(self._own_size), strict=True)
        largest = attempt.runs[0].largest_integer
        return attempt.probe.leaves_the_range or any(new <= largest < own for new, own in dimensions)

    def _new_attempt(self, probe: Probe) -> Attempt:
        return Attempt(probe, [self._folder / str(next(self._numbers)) for _ in self.processes], [])

    def _run(self, attempt: Attempt, side: int, is_patient: bool = False, compares: bool = True) -> ProbeRun:
        seconds = max([self._expected_seconds(attempt, side), *(each.seconds for each in attempt.runs)])
        file_of_base = attempt.files[0] if side and compares else None
        probe = attempt.probe
        is_larger = not self.small or any(map(gt, dimensions_of(probe.size), dimensions_of(self.small.size)))
        bounds = Bounds(seconds, self._most_bytes(probe, side), is_patient, is_larger)
        return self.processes[side].run(probe, attempt.files[side], file_of_base, bounds)

    def _judgements(self, attempt: Attempt, file_of_head: Path | None) -> list[Judgement]:
        probe, survey = attempt.probe, next(iter(self.surveys), None)
        return self.processes[0].judge(
            probe, attempt.files[0], file_of_head, survey, self._most_bytes(probe, 0)
        )

    def _most_bytes(self, probe: Probe, side: int) -> int | None:
        """Head gets twice base's, so that it cannot just miss a limit that base just meets."""
        if not self.surveys:  # the size is the case's own or smaller, and its class has a memory budget
            return None
        elements = self._growth(probe) * sum(map(math.prod, self.surveys[0].shapes))
        return (side + 1) * int(_MOST_BYTES + _BYTES_AN_ELEMENT * elements)

    def _expected_seconds(self, attempt: Attempt, side: int) -> float:
        return self.surveys[side].call_seconds * self._growth(attempt.probe) if self.surveys else 0.0

    def _growth(self, probe: Probe) -> float:
        return growth(probe.size, self.small.size, self.surveys[0].shapes) if self.small else 1.0


@contextmanager
def open_trials(
    sides: Sequence[Side], measurements: Sequence[Measurement], timeout: float | None
) -> Iterator[Trials]:
    """`measurements` are the sides' own, with the checks that they passed."""
    case, has_two_classes = measurements[0].case, measurements[-1].check.by_own_class
    isolations, device = sides[0].isolations, measurements[0].conditions.device
    isolation = isolations.get(sides[0].module_of(case)) or isolations.get(case, Isolation.NONE)
    if sides[0].options.cuda_exclusive and device and device.is_gpu:
        isolation = Isolation.WORKERS
    # Without a reference, a side's check names only what that side wrote.
    of_both = tuple(dict.fromkeys(name for each in measurements for name in each.check.outputs))
    of_base = of_both if measurements[0].check.error is None else measurements[0].check.outputs
    processes = [
        ProbeProcess(
            side, each.case, each.check.outputs if has_two_classes else of_base, has_two_classes, isolation
        )
        for side, each in zip(sides, measurements, strict=True)
    ]
    for process in processes:
        process.timeout, process.others = timeout, [each for each in processes if each is not process]
    catalogue = sides[0].catalogue.cases.values() if sides[0].catalogue else ()
    listed_sizes = {each.size for each in catalogue if each.benchmark == case.benchmark}
    with TemporaryDirectory(prefix="kernelwatch-") as folder:
        yield Trials(processes, Path(folder), case.size, listed_sizes)
    for process in processes:
        process.end()
