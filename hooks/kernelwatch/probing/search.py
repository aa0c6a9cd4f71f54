"""The search for a probe that a case fails: choose a small size, try each kind, confirm and shrink."""

from collections.abc import Hashable, Iterator

from kernelwatch.model.cases import Case
from kernelwatch.model.probes import ENDS, SIZES, STRIDES, VALUES, FailedProbe, Probe, ProbeSurvey
from kernelwatch.probing.shrinking import Shrinker
from kernelwatch.probing.sizes import awkward_sizes, cells_in, growth, odd_size, reduced, small_sizes
from kernelwatch.probing.trials import Attempt, Budget, Trials

# For each kind of probe on each side. What one kind leaves goes to the next, so two sides take at most 2.4 s.
_SECONDS_AT_WORK, _SECONDS_WITH_COMPILATION = 0.4, 4.0
_TIMES_LONGER_ALONE = 5  # `run --probes` is asked for, so it may take longer
_LONGEST_CALL_SECONDS = 0.01  # a slower kernel, such as an interpreted one, is probed at a smaller size
_FEWEST_CELLS = 2**8
_MOST_GROWTH = 64

PassedProbes = dict[Hashable, set[Probe]]  # by kernel, since its sizes share most probes


class ProbeSearch:
    def __init__(self, trials: Trials, case: Case, passed: PassedProbes) -> None:
        """`passed` holds the probes that earlier cases have passed. It gains this case's."""
        self._trials, self._case = trials, case
        self._passed = passed.setdefault((case.benchmark, case.device, case.dtype, case.axes), set())
        self.tried = 0

    def failures(self) -> Iterator[FailedProbe]:
        """One for each kind and change that fails."""
        trials = self._trials
        yield from self._choose_a_size()
        if not trials.small:
            return
        small, survey = trials.small.size, trials.surveys[0]
        factor = _TIMES_LONGER_ALONE if len(trials.processes) == 1 else 1
        budgets, failed = [Budget(0, 0) for _ in trials.processes], set()
        for kind, batch in self._batches(small, survey).items():
            for side, left in enumerate(budgets):
                at_work = max(0, left.at_work) + factor * _SECONDS_AT_WORK
                budgets[side] = Budget(at_work, max(0, left.in_all) + factor * _SECONDS_WITH_COMPILATION)
            self.tried += len(self._passed.intersection(batch))
            for attempt in trials.run((each for each in batch if each not in self._passed), budgets):
                change = kind, "" if kind == SIZES else attempt.probe.change
                if change not in failed and (failure := self._failure_of(attempt, small)):
                    failed.add(change)
                    yield failure

    def _batches(self, small: str, survey: ProbeSurvey) -> dict[str, list[Probe]]:
        """Values come first, since they need no new setup. Those that need an odd size go with the sizes."""
        batches = {
            kind: [each for each in survey.probes if each.kind == kind and each.change not in ENDS]
            for kind in (VALUES, STRIDES)
        }
        if SIZES in self._case.probes:
            sizes = (
                each
                for each in awkward_sizes(small, self._case.size)
                if growth(each, small, survey.shapes) <= _MOST_GROWTH
                and each not in self._trials.listed_sizes  # which is a case with a verdict of its own
            )
            ends = [each._replace(size=odd_size(small)) for each in survey.probes if each.change in ENDS]
            ends = [each for each in ends if each.size == small or each.size not in self._trials.listed_sizes]
            plain = [Probe(SIZES, each) for each in sizes]
            batches[SIZES] = [*plain[:1], *ends[: len(ENDS)], *plain[1:]]
        return batches

    def _choose_a_size(self) -> Iterator[FailedProbe]:
        """Sets `trials.small` to a size at which base is right, and a call is quick."""
        own, may_vary = self._case.size, SIZES in self._case.probes
        for size in small_sizes(own) if may_vary else [own]:
            yield from self._try_as_the_small_size(size)
            if self._trials.small:
                break
        while may_vary and (small := self._trials.small):
            excess = max(each.call_seconds for each in self._trials.surveys) / _LONGEST_CALL_SECONDS
            smaller = reduced(small.size, max(_FEWEST_CELLS, cells_in(small.size) / excess))
            if excess > 2 and smaller != small.size:
                yield from self._try_as_the_small_size(smaller)
            if self._trials.small == small:
                return

    def _try_as_the_small_size(self, size: str) -> Iterator[FailedProbe]:
        trials = self._trials
        for attempt in trials.run([Probe(SIZES, size)]):
            if size != self._case.size and (failure := self._failure_of(attempt, self._case.size)):
                yield failure
            elif attempt.runs[-1].status == "ran" and (
                size == self._case.size or trials.is_right_on_base(attempt)
            ):
                surveys = [each for process in trials.processes if (each := process.survey(attempt.probe))]
                if len(surveys) == len(trials.processes):
                    trials.small, trials.surveys = attempt.probe, surveys

    def _failure_of(self, attempt: Attempt, right_size: str) -> FailedProbe | None:
        trials = self._trials
        if (judgement := trials.judge(attempt)).outcome == "wrong":
            judgement = trials.confirm(attempt)
        self.tried += judgement.outcome != "outside"
        if judgement.outcome == "right":
            self._passed.add(attempt.probe)
        if judgement.outcome != "wrong":
            return None
        return Shrinker(trials.try_one, attempt.probe, judgement).named(right_size)
