"""What the pairs of processes have shown of one case so far."""

import math
from collections import defaultdict
from collections.abc import Collection
from copy import copy
from dataclasses import asdict
from statistics import fmean, median

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import AT_IMPORT, PEAK_MEMORY, Measurement, Metric
from kernelwatch.model.reasons import UNCHECKED_REASON, ReasonCode
from kernelwatch.verdicts import statistics
from kernelwatch.verdicts.accuracy import accuracy_verdict, why_not_held_to_base
from kernelwatch.verdicts.clocks import clocks_of, which_moved
from kernelwatch.verdicts.comparison import (
    FAILING,
    Comparison,
    Observed,
    verdict_of_a_check,
    verdict_without_times,
)
from kernelwatch.verdicts.estimators import (
    BLOCK_MEAN,
    EVENTS,
    ISSUE,
    OVERALL,
    WHOLE,
    EstimatorKey,
    Pair,
    PairValues,
)
from kernelwatch.verdicts.statistics import Decision

# A gated metric must also rise by this much: an allocator's arenas and an import's time vary by less.
_LEAST_RISE = {"bytes": 16e6, "seconds": 0.05}
_LEAST_FIRST_CALL_THRESHOLD = 0.25  # it is noisy: each process gives it only once
# An identical case's one pair is suspect if its best samples rose by the larger of the threshold and this,
# since a process's own bias is a few per cent. The averages follow the machine's load, and get more slack.
_LEAST_SUSPECT_RISE = 0.05
_SLACK_OF_AN_ESTIMATOR, _SLACK_FOR_A_GAIN = {BLOCK_MEAN: 3, OVERALL: 7}, 4
_LAUNCH_BOUND_SHARE = 0.5
_CONFIRMING_SHARE = 0.5  # of the time that the events say was saved; the host's clock is the noisier
_SAVING_UNSEEN = "timed on the host: its clock did not see the time that the events saved"


class Evidence:
    def __init__(self, case: Case, threshold: float, gated: Collection[str] = ()) -> None:
        self.case, self.threshold, self._gated = case, threshold, gated
        self.number: int | None = None  # calls a sample, as the first pair chose them
        self.pairs: list[Pair] = []
        self.ran_same_code = False  # whether the traces show an identical case, which may need only one pair
        self._by_estimator: dict[EstimatorKey, list[PairValues]] = {}
        self._main: EstimatorKey = EVENTS  # becomes WHOLE once any pair is timed by the host's clock
        self._basis: EstimatorKey | None = None  # any other estimator that the decision rests on
        self._sides: list[Measurement] = []  # base and head from the first pair, or from a later failed one
        self._metrics: dict[str, list[tuple[Metric, Metric]]] = defaultdict(list)
        self._notes: dict[str, None] = {}
        self._decision: Decision = "inconclusive"
        self._has_ratio = True
        self._level = statistics.alarm_level(1)  # the significance level of the last test

    @property
    def is_comparable(self) -> bool:
        return all(side.status == "ok" for side in self._sides)

    @property
    def is_wrong(self) -> bool:
        return bool(self._sides) and self._sides[-1].status == "wrong"

    @property
    def obstacles(self) -> tuple[str | None, str | None]:
        """Why base has no time, and why head has none."""
        base, head = [
            None if side.status == "ok" else side.reason or side.status for side in self._sides
        ] or [None, None]
        return base, head

    @property
    def mistakes(self) -> str | None:
        return self._sides[-1].check.mistakes if self._sides else None

    @property
    def call_seconds(self) -> float:
        """One call on each side, together. A side without a time counts as the other."""
        return 2 * fmean([side.timing.host_seconds for side in self._sides if side.timing] or [0.0])

    @property
    def trial_seconds(self) -> float:
        """What its first pair took, with the setups."""
        return self._sides[0].wall_seconds if self._sides else 0.0

    @property
    def deciding_metric(self) -> str | None:
        """The gated metric that made the verdict `slower`. None if it was the time."""
        name = self._basis[1] if self._basis else None
        return name if name in self._metrics and self._decision == "slower" else None

    @property
    def checked_outputs(self) -> tuple[frozenset[int], ...]:
        return tuple(filter(None, (side.check.output_checksums for side in self._sides)))

    @property
    def is_open(self) -> bool:
        return self._decision == "inconclusive" and self.is_comparable

    @property
    def weight(self) -> float:
        """How many cases it counts as in the false-alarm budget. Each estimator can raise a false alarm."""
        is_tested = self.is_comparable and not self.ran_same_code
        return max(1, len(self._by_estimator) / statistics.ESTIMATORS) if is_tested else 0

    @property
    def scatter(self) -> float:
        """The spread of the pairs' log ratios, as a scaled median absolute deviation, to resist outliers."""
        ratios = self._ratios(self._main) if len(self.pairs) > 2 else [0.0]
        return 1.5 * median(abs(each - median(ratios)) for each in ratios)

    @property
    def looks_slower(self) -> bool:
        """Whether it is undecided, and some estimator suggests a slowdown."""
        return self.is_open and self._has_a_slow_estimator()

    def is_cleared(self, level: float) -> bool:
        """Whether it may pass although it is undecided."""
        if not self.is_open or not self.pairs or self._has_a_slow_estimator():
            return False
        estimators = (self._ratios(key) for key in (self._main, *self._also_needed()))
        return all(statistics.rules_out_a_large_slowdown(each, self.threshold, level) for each in estimators)

    def _has_a_slow_estimator(self) -> bool:
        return bool(self.pairs) and any(
            statistics.is_suspect(ratios, self.threshold)
            # One stall of the machine is enough to move an overall mean far.
            or (key[1] != OVERALL and statistics.is_far_slower(ratios, self.threshold))
            for key, ratios in ({self._main: self._ratios(self._main)} | self._others()).items()
        )

    def add(self, base: Measurement, head: Measurement) -> None:
        pairs = zip(self._sides or [base, head], [base, head], strict=True)
        self._sides = [first if latest.status == "ok" else latest for first, latest in pairs]
        if self.is_comparable and ReasonCode.INTERPRETED in base.codes | head.codes:
            self._decision = "unchanged"
        if not (self.is_comparable and base.timing and head.timing):
            return
        self.number = head.timing.number
        self._notes |= dict.fromkeys(head.remarks)
        if base.timing.event_blocks and not base.timing.has_device_time and head.timing.has_device_time:
            self._notes["timed on the host: base's events did not account for the call"] = None
        before, after = base.conditions.libraries, head.conditions.libraries
        if differing := [name for name, value in before.items() if after.get(name, value) != value]:
            changes = (f"{name} {before[name]} -> {after[name]}" for name in differing)
            self._notes[f"the sides differ in {', '.join(changes)}"] = None
        if PEAK_MEMORY in self._gated and PEAK_MEMORY not in head.metrics and self.case.style == "timed":
            self._notes[f"{PEAK_MEMORY} cannot be read on this system, so it is not gated"] = None
        for name in base.metrics.keys() & head.metrics.keys():
            self._add_metric(name, base.metrics[name], head.metrics[name])
        self.add_pair(Pair.of(base.timing, head.timing))

    def amend(self, head: Measurement) -> None:
        """Replaces head's first measurement, once its results have been held to base's."""
        self._sides[-1] = head
        self._notes |= dict.fromkeys(head.remarks)

    def add_pair(self, pair: Pair) -> None:
        for key, point in pair.points.items():
            self._by_estimator.setdefault(key, []).append(point)
        self._has_ratio &= pair.has_ratio
        if pair.timer == "host":
            self._main = WHOLE
        self.pairs.append(pair)  # last, since a budget or Ctrl-C may strike on any line

    def look(self, level: float) -> None:
        self._look(level, statistics.is_look(len(self.pairs), level))
        if self.ran_same_code and self.is_open and self.pairs:
            # The full test starts anew: this pair was chosen for being extreme, and would bias it.
            self.ran_same_code, self.pairs, self._by_estimator = False, [], {}

    def last_look(self, level: float) -> "Evidence":
        """A copy that is decided as if no more pairs come. The original spends no look on it."""
        last = copy(self)
        last._look(level, is_due=True)
        return last

    def unrun(self) -> Comparison:
        """The case's comparison before any pair has run."""
        case = self.case
        comparison = Comparison(
            name=case.name, verdict=self._decision, unit=case.unit, threshold=self.threshold
        )
        comparison.benchmark, comparison.axes = (
            case.asv_name,
            case.further if case.source.describes_cases else {},
        )
        return comparison

    def comparison(self, why_undecided: str) -> Comparison:
        comparison = self.unrun()
        if not self._sides or (self.is_open and not self.pairs):
            comparison.reason = why_undecided
            return comparison
        base, head = self._sides
        comparison.base_error, comparison.head_error = base.check.error, head.check.error
        comparison.probe, comparison.probes_passed = head.check.probe, head.check.probes_passed
        if ended := verdict_without_times(base, head):
            comparison.verdict, comparison.reason = ended
            comparison.base_fails_too = base.is_failure and head.is_failure
            comparison.output = head.output if head.is_failure and head.output else None
            if comparison.verdict not in FAILING:
                comparison.blocks_pass = ReasonCode.PREVENTED in base.codes | head.codes
                if self._has_a_slow_estimator():  # a base that fails now and then must not excuse that
                    comparison.blocks_pass, comparison.reason = (
                        True,
                        f"{comparison.reason}; until then head looked slower",
                    )
            return comparison
        if not self.pairs:
            comparison.verdict, comparison.reason = accuracy_verdict(base, head) or verdict_of_a_check(
                base, head
            )
            comparison.notes = list(self._notes)
        else:
            self._add_figures(comparison)
            self._add_the_reason(comparison, why_undecided)
        if comparison.verdict not in FAILING and (doubt := why_not_held_to_base(base, head)):
            comparison.verdict, comparison.reason, comparison.blocks_pass = "inconclusive", doubt, True
        comparison.identical = self.ran_same_code and comparison.verdict == "unchanged"
        return comparison

    def _add_the_reason(self, comparison: Comparison, why_undecided: str) -> None:
        base, head = self._sides
        if worse := accuracy_verdict(base, head):
            comparison.verdict, comparison.reason = worse
        elif comparison.verdict == "inconclusive":
            comparison.reason = why_undecided
        elif comparison.verdict != "unchanged" and (change := self._what_changed()):
            comparison.reason = change
        elif ReasonCode.UNCHECKED in head.codes and head.check.outputs and not head.check.doubt:
            output = "varies from launch to launch" if base.check.is_random else "is as on base"
            comparison.reason = f"{UNCHECKED_REASON}; its output {output}"

    def _look(self, level: float, is_due: bool) -> None:
        if not self.is_open or not self.pairs:
            return
        self._level = level
        if self.ran_same_code:
            self._decision = "inconclusive" if self._is_lone_pair_suspect() else "unchanged"
        elif is_due or self._decide(level)[0] == "unchanged":  # clearing a case risks no false alarm
            self._decision, self._basis = self._decide(level)
            if self._main == EVENTS and self._decision == "faster" and not self._host_saw_the_saving():
                self._main, self._notes = WHOLE, self._notes | {_SAVING_UNSEEN: None}
                self._decision, self._basis = self._decide(level)
            elif (
                self._main == WHOLE and self._decision == "unchanged" and self._only_the_device_gained(level)
            ):
                self._decision, self._basis = "faster", EVENTS
            others = (
                statistics.decide(self._ratios(key), self.threshold, level) for key in self._also_needed()
            )
            is_in_doubt = "inconclusive" in others or self._has_a_slow_estimator()
            if self._decision in ("unchanged", "faster") and is_in_doubt:
                self._decision = "inconclusive"

    def _is_lone_pair_suspect(self) -> bool:
        limit = math.log1p(max(self.threshold, _LEAST_SUSPECT_RISE))
        rises = (self._ratios(key)[0] / _SLACK_OF_AN_ESTIMATOR.get(key[1], 1) for key in self._by_estimator)
        return (
            max(rises) > limit
            or self._ratios(self._main)[0] < -_SLACK_FOR_A_GAIN * limit
            or any(self._has_risen(name, *pairs[0]) for name, pairs in self._metrics.items())
            or accuracy_verdict(*self._sides) is not None
        )

    def _has_risen(self, name: str, base: Metric, head: Metric) -> bool:
        is_watched = base.unit == "bytes" or name.removesuffix(AT_IMPORT) in self._gated
        return is_watched and head.value - base.value > self._allowed_rise(base)

    def _allowed_rise(self, base: Metric) -> float:
        share = max(self.threshold, _LEAST_FIRST_CALL_THRESHOLD if base.unit == "seconds" else 0)
        return share * base.value + _LEAST_RISE[base.unit]

    def _ratios(self, key: EstimatorKey) -> list[float]:
        return [point.log_ratio for point in self._by_estimator[key]]

    def _others(self) -> dict[EstimatorKey, list[float]]:
        excused = self._excused()
        return {
            key: self._ratios(key)
            for key, points in self._by_estimator.items()
            if points and key != self._main and self._has_ratio and key[0] not in excused
        }

    def _excused(self) -> list[str]:
        """The clocks whose rise is ignored, because the call as a whole became faster."""
        if median(self._ratios(WHOLE)) >= -math.log1p(self.threshold):
            return []
        rise = median([each.head - each.base for each in self._by_estimator.get(EVENTS, ())] or [0.0])
        is_slight = 0 < rise < self.threshold * self._seconds_saved()  # as when a kernel replaces a loop
        if is_slight or any(pair.mixes_clocks[1] for pair in self.pairs):
            return [ISSUE[0], EVENTS[0]]
        return [ISSUE[0]]

    def _seconds_saved(self) -> float:
        return median(point.base * -math.expm1(point.log_ratio) for point in self._by_estimator[WHOLE])

    def _decide(self, level: float) -> tuple[Decision, EstimatorKey | None]:
        main, others, means = self._ratios(self._main), self._others(), (self._main[0], BLOCK_MEAN)
        outcome = statistics.decide_with_others(main, others, self.threshold, level)
        # If each call gets new memory, as after a plain setup, the best samples are luck: try the means.
        if (
            outcome == ("inconclusive", None)
            and means in others
            and abs(fmean(main)) < math.log1p(self.threshold)
        ):
            by_means = statistics.decide_with_others(others.pop(means), others, self.threshold, level)
            return ("unchanged", means) if by_means[0] == "unchanged" else outcome
        return outcome

    def _host_saw_the_saving(self) -> bool:
        """Whether the host's clock confirms the events' gain, which may be work moved to another stream."""
        launch, events = max(pair.launch_seconds for pair in self.pairs), self._by_estimator[EVENTS]
        expected = median(max(point.base, launch) - max(point.head, launch) for point in events)
        return expected <= 0 or self._seconds_saved() >= _CONFIRMING_SHARE * expected

    def _only_the_device_gained(self, level: float) -> bool:
        if not self._has_device_time() or any(any(pair.mixes_clocks) for pair in self.pairs):
            return False
        has_fallen = statistics.decide(self._ratios(EVENTS), self.threshold, level) == "faster"
        return has_fallen and self._host_saw_the_saving()

    def _has_device_time(self) -> bool:
        return 2 * len(self._by_estimator.get(EVENTS, ())) > len(self.pairs)

    def _also_needed(self) -> list[EstimatorKey]:
        """The other clock, if a pass must satisfy it too.

        Each clock misses some changes, so both are needed, unless the other measures mostly latency.
        """
        if self._main == WHOLE:
            # On the host's processors, a short kernel's time is mostly that of waking its threads.
            return (
                [EVENTS]
                if self.pairs[-1].on_gpu and self._has_device_time() and EVENTS in self._others()
                else []
            )
        events, host = (
            median(min(point[:2]) for point in self._by_estimator[key]) for key in (EVENTS, WHOLE)
        )
        return [WHOLE] if events >= _LAUNCH_BOUND_SHARE * host else []

    def _add_metric(self, name: str, base: Metric, head: Metric) -> None:
        """Records a metric. The first pair is not gated, since only one side may have had a cache hit."""
        self._metrics[name].append((base, head))
        if name.removesuffix(AT_IMPORT) in self._gated and len(self._metrics[name]) > 1:
            # Scaled so that the rise which is allowed reads as the case's threshold.
            log_ratio = math.log1p(self.threshold * (head.value - base.value) / self._allowed_rise(base))
            self._by_estimator.setdefault((base.unit, name), []).append(
                PairValues(base.value, head.value, log_ratio)
            )

    def _add_figures(self, comparison: Comparison) -> None:
        source, name = self._basis or self._main
        bases, heads, log_ratios = map(list, zip(*self._by_estimator[source, name], strict=True))
        comparison.pairs, comparison.notes = len(self.pairs), list(self._notes)
        comparison.base_value, comparison.head_value = median(bases), median(heads)
        comparison.clocks = clocks_of(self.pairs, self.threshold, self._level)
        if is_metric := name in self._metrics:
            comparison.unit = source
        # Their stored log ratios are scaled, so compute the true ones.
        if is_metric or (source, name) == ISSUE:
            log_ratios = [
                math.log(new / old) for old, new in zip(bases, heads, strict=True) if min(old, new) > 0
            ]
        elif source == EVENTS[0]:  # a change below their resolution decides nothing, but is shown
            log_ratios = [
                each.log_ratio or math.log(each.head / each.base) for each in self._by_estimator[source, name]
            ]
        if self.case.style == "timed":
            comparison.timer = "events" if (self._main[0] if is_metric else source) == "events" else "host"
        if self._has_ratio and (estimate := statistics.estimate(log_ratios)):
            vars(comparison).update(asdict(estimate))
        for metric, pairs in sorted(self._metrics.items()):
            unit = pairs[0][0].unit
            if len(pairs) == 1 and unit == "seconds" and self.ran_same_code:  # tracing inflates that time
                continue
            base, head = (median(pair[side].value for pair in pairs[1:] or pairs) for side in (0, 1))
            comparison.metrics[metric] = Observed(base, head, unit)
            if unit == "bytes" and abs(head - base) > self._allowed_rise(Metric(min(base, head), unit)):
                comparison.changed_memory.append(metric)

    def _what_changed(self) -> str | None:
        (_, name), rose = self._basis or self._main, self._decision == "slower"
        if name in self._metrics:
            return f"its {name} rose; these figures are not its time"
        if name in (BLOCK_MEAN, OVERALL):
            clock = "in its device time, " if self._basis and self._basis[0] == "events" else ""
            return f"{clock}on average; its fastest calls are not the ones that changed"
        if self.case.style != "timed":
            return f"the value {'rose' if rose else 'fell'}"
        return which_moved(self.pairs, self.threshold, rose)
