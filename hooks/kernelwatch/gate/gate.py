"""The comparison of two commits: round after round of fresh processes, for the cases still undecided."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

from kernelwatch.change_impact.analysis import ChangeImpact
from kernelwatch.change_impact.change import Change
from kernelwatch.formatting.terminal import progress
from kernelwatch.gate import acceptance, pair_plans
from kernelwatch.gate.checks_against_base import beyond_the_roof, checked_against_base
from kernelwatch.gate.plain_results import PlainResults
from kernelwatch.gate.probes import Probes
from kernelwatch.gate.suite_resolution import Sides, SuiteResolution, Suites
from kernelwatch.measuring.core import fallbacks_of, measure_cases
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.model.traces import Reach
from kernelwatch.verdicts.comparison import FAILING, Comparison
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.stopping_rule import Rounds


@dataclass(frozen=True)
class Rules:
    threshold: float | None = None  # overrides the settings' general threshold
    number: int | None = None
    timeout: float | None = None
    parts: int = 1  # the shards, runners and environments that share the false-alarm budget
    is_quick: bool = False  # whether one pair is all that a case gets, unless it looks slower
    planted: Mapping[str, float] = field(default_factory=dict)  # artificial slowdowns of head, by case
    accepted: Sequence[acceptance.Acceptance] = ()
    strict: bool = False
    measures_all: bool = False  # whether a case that ran the same code on both sides gets the full test too
    stores_plain: bool = False  # whether the plain benchmarks' samples are wanted, whatever changed
    compares_results: bool = True  # whether head's results are held to base's, and probed
    explains_all: bool = False  # whether to explain every case, not just the worst failures in a few seconds
    bisects: bool = False  # whether to search the change's commits for each cause


class Gate:
    def __init__(
        self, suites: Suites, cases: Sequence[Case], rules: Rules, change: Change | None = None
    ) -> None:
        """Without `change` there is no change impact analysis, so every case gets the full test."""
        self._untracked = sorted(name for name in (change.untracked if change else ()) if name[-3:] != ".py")
        # Traces cover only the commits' files, and two environments may differ in more than their versions.
        may_skip = bool(change and change.packages is None and not rules.measures_all)
        self.needs_no_run = bool(change and may_skip and not suites.edited and change.edits_only_prose())
        self._impact = change and ChangeImpact(suites.primary, change.files, may_skip)
        self._all_sides, self._primary, self._rules = suites.sides, suites.primary, rules
        self._settings = settings = suites.primary[-1].project.settings
        self._resolutions = {case: SuiteResolution(suites, case) for case in cases}
        self._fallbacks = dict.fromkeys(cases, frozenset[str]())  # once needed, they serve every later pair
        self._locked_out: dict[Case, str] = {}
        self._above_the_roof: dict[Case, str] = {}
        self._probes = Probes(rules.timeout, settings.probes)
        self._unprobed: dict[Case, tuple[Measurement, Measurement]] = {}  # with their first pair
        self._held_to_base: set[Case] = set()  # they passed their own checks, and base is their reference
        self._announced: set[Case] = set()
        self.plain_trials: dict[Case, list[Sequence[Measurement]]] = {}
        self._plain_results = PlainResults()
        self._unrun = {case for case in cases if self._may_stay_unrun(case)}
        self.evidence: dict[Case, Evidence] = {}
        for case in cases:
            threshold = settings.threshold_for([case.name, case.asv_name], rules.threshold)
            self.evidence[case] = Evidence(case, threshold, settings.gated_observers)
        to_run = {case: each for case, each in self.evidence.items() if case not in self._unrun}
        self._rounds = Rounds(to_run, rules.parts, rules.is_quick)

    def run(self, on_failure: Callable[[Comparison], None] = lambda _: None) -> list[Comparison]:
        """Measures until each case has a verdict. After an interrupt, `comparisons` tells what is known."""
        self.observe(self._rounds, on_failure)
        return self.comparisons()

    def observe(
        self,
        rounds: Iterable[tuple[int, list[Case]]],
        on_failure: Callable[[Comparison], None] = lambda _: None,
    ) -> None:
        """Adds a pair to the evidence of each case of each round."""
        for pair, undecided in rounds:
            self._announce(list(self.evidence) if pair > 1 else [], on_failure)
            shown = progress(self._in_order(undecided, pair), f"Pair {pair}: {len(undecided)} undecided")
            with self._impact if self._impact and pair == 1 else nullcontext():
                for _, group in groupby(shown, key=lambda case: case.runtime):
                    for case in group:
                        if not all(self._share_a_worker(case, each) for each in self._unprobed):
                            self._probe(on_failure)
                        self._add_pair(case, pair)
                        self._announce([case], on_failure)
                    self._probe(on_failure)
                    self._close_pools()
            if pair == 1 and self._rules.compares_results and self._settings.compare_results:
                self._compare_plain_results(on_failure)

    def notes(self) -> list[str]:
        of_impact = self._impact.notes() if self._impact and not self.needs_no_run else []
        return of_impact + self._plain_results.notes()

    def comparisons(self, why_stopped: str = "stopped") -> list[Comparison]:
        by_name = {each.name: each for each in self._rounds.comparisons(why_stopped)}
        for case in self._unrun:
            by_name[case.name] = replace(self.evidence[case].unrun(), verdict="unchanged", identical=True)
        return [self._completed(case, by_name[case.name]) for case in self.evidence]

    def sides_of(self, case: Case) -> Sides:
        return self._resolutions[case].sides

    def reach_of(self, case: Case) -> Reach:
        return self._impact.reaches.get(case, Reach()) if self._impact else Reach()

    def profile(
        self, case: Case, roles: Sequence[int], profilers: tuple[str, ...], seconds: float
    ) -> list[Measurement]:
        """Profiles the case in one more trial, in fresh processes. It adds nothing to the evidence."""
        sides = [self.sides_of(case)[role] for role in roles]
        plan = self._for_case(case, pair_plans.plan_for_profiles(self.evidence[case], profilers, seconds))
        try:
            return next(measure_cases(sides, [case], (), plan))
        finally:
            self._close_pools()

    def _close_pools(self) -> None:
        for side in self._all_sides:
            side.pool.close()

    def _share_a_worker(self, case: Case, other: Case) -> bool:
        module_of = self._primary[0].module_of
        return case.shares_process == other.shares_process and (
            case.shares_process or module_of(case) == module_of(other)
        )

    def _probe(self, on_failure: Callable[[Comparison], None]) -> None:
        """Probes the cases that wait for it, in the workers that timed them. No case is timed there again."""
        if not self._unprobed:
            return
        for case, (base, head) in list(self._unprobed.items()):
            has_changed = not self._impact or self._impact.may_reach_changed_code(case)
            self.evidence[case].amend(self._probes.check(self.sides_of(case), base, head, has_changed))
            if ReasonCode.UNCHECKED in base.codes:
                self._held_to_base.add(case)
            del self._unprobed[case]
            self._announce([case], on_failure)
        self._close_pools()

    def _may_stay_unrun(self, case: Case) -> bool:
        """Whether the case can be skipped since only prose changed. Both commits must be able to run it."""
        if not self.needs_no_run or (case.source.stores_paired_samples and self._rules.stores_plain):
            return False
        if case.locator:  # `edits_only_prose` does not see whether a test reads a document
            return False
        sides = self.sides_of(case)
        is_known = all(side.catalogue and case.name in side.catalogue.cases for side in sides)
        return is_known and sides is self._primary and sides[0].has_device_for(case)

    def _in_order(self, cases: list[Case], pair: int) -> list[Case]:
        if self._impact and pair == 1:
            group_of = self._impact.group_of
            groups = {group: at for at, group in enumerate(dict.fromkeys(map(group_of, cases)))}
            cases = sorted(cases, key=lambda case: groups[group_of(case)])
        cases = sorted(cases, key=lambda case: (case.runtime, case.style != "timed"))
        # Some classes share a process, so what one leaves behind must not always precede another.
        # A gated import or compilation, though, must be charged to the same case in every pair.
        return cases[::-1] if pair % 2 == 0 and not self._settings.gated_observers else cases

    def _announce(self, cases: Sequence[Case], on_failure: Callable[[Comparison], None]) -> None:
        for case in (case for case in cases if case not in self._announced):
            comparison = self._completed(case, self.evidence[case].comparison("undecided"))
            if comparison.verdict in FAILING and not comparison.accepted:
                self._announced.add(case)
                on_failure(comparison)

    def _completed(self, case: Case, comparison: Comparison) -> Comparison:
        resolution = self._resolutions[case]
        if case in self._locked_out and comparison.verdict not in FAILING:
            comparison.verdict, comparison.reason, comparison.blocks_pass = (
                "inconclusive",
                self._locked_out[case],
                True,
            )
        if case in self._unprobed and comparison.verdict not in FAILING:
            comparison.verdict, comparison.blocks_pass, comparison.identical = "inconclusive", True, False
            comparison.reason = "stopped before its results were compared with base's"
        if case in self._above_the_roof and comparison.verdict == "faster":
            comparison.verdict, comparison.reason, comparison.blocks_pass = (
                "inconclusive",
                self._above_the_roof[case],
                True,
            )
        if comparison.verdict in ("new", "fixed") and (file := self._untracked_file_of(case)):
            comparison.blocks_pass = True
            comparison.reason = (
                f"{comparison.reason}; base lacks {file}, which git neither tracks nor ignores: "
                "ignore it to share it between the sides, or `git add` it to make it head's alone"
            )
        comparison.departure = resolution.note
        would_fail = comparison.verdict in FAILING or (
            self._rules.strict and comparison.verdict == "inconclusive"
        )
        fails_its_class = comparison.verdict in ("failed", "missing", "skipped") or (
            comparison.verdict == "wrong" and case not in self._held_to_base
        )
        if resolution.raised_version and not fails_its_class:
            comparison.accepted_by = resolution.raised_version
        elif would_fail or comparison.blocks_pass:
            comparison.accepted_by = acceptance.source_for(case, self._rules.accepted)
        comparison.accepted = comparison.accepted_by is not None
        comparison.to_accept = (
            acceptance.pattern_for(case.name) if would_fail and not comparison.accepted else None
        )
        return comparison

    def _untracked_file_of(self, case: Case) -> str | None:
        """An untracked file whose absence may be the only reason why base cannot run its own case."""
        if self.sides_of(case) is not self._primary:
            return None
        impact = self._impact
        return next(
            (each for each in self._untracked if not impact or impact.may_have_opened(case, each)), None
        )

    def _add_pair(self, case: Case, pair: int) -> None:
        resolution = self._resolutions[case]
        base, head = resolution.run_trial(partial(self._run_trial, case, pair))
        head = checked_against_base(base, head)
        if ReasonCode.DEVICE_TAKEN in base.codes:
            self._locked_out[case] = f"base could not open the device: {base.reason}"
        if case.source.stores_paired_samples:
            self.plain_trials.setdefault(case, []).append((base, head))
        evidence = self.evidence[case]
        evidence.add(base, head)
        if pair == 1 and self._impact:
            evidence.ran_same_code = resolution.sides is self._primary and self._impact.ran_same_code(case)
        if (
            pair == 1
            and self._rules.compares_results
            and base.status == head.status == "ok"
            and (base.check.outputs or head.check.outputs)
        ):
            self._unprobed[case] = base, head
        if pair == 1 and (excess := beyond_the_roof(resolution.sides[-1], base, head)):
            self._above_the_roof[case] = excess

    def _compare_plain_results(self, on_failure: Callable[[Comparison], None]) -> None:
        trials = {case: pairs[0] for case, pairs in self.plain_trials.items()}
        changed = {case: trial for case, trial in trials.items() if not self.evidence[case].ran_same_code}
        for case, wrong in self._plain_results.wrong_among(changed, self._resolutions):
            self.evidence[case].add(trials[case][0], wrong)
            self._announce([case], on_failure)

    def _run_trial(self, case: Case, pair: int, sides: Sides) -> list[Measurement]:
        measure = partial(self._measure_once, case, pair, sides)
        if not self._impact or pair > 1 or sides is not self._primary:
            return measure(())
        measurements = self._impact.trace(case, measure)
        return measure(()) if _may_be_disturbed_by_the_trace(case, measurements) else measurements

    def _measure_once(
        self, case: Case, pair: int, sides: Sides, traced_folders: tuple[str, ...]
    ) -> list[Measurement]:
        plan = self._for_case(case, pair_plans.plan_for_pair(pair, self.evidence[case], self._settings))
        plan = replace(plan, planted=self._rules.planted.get(case.name))
        plan = plan.with_observing(traced_folders=traced_folders)
        if case in sides[0].substitutes:  # base's worker may have imported it for the case that it stands for
            plan = plan.with_observing(imports=False)
        if self._rules.number:
            plan = plan.with_sampling(number=self._rules.number)
        if len(sides) == 1:
            plan = pair_plans.without_samples(plan)
        observers = pair_plans.observers_for_pair(pair, self._settings.gated_observers)
        (measurements,) = measure_cases(sides, [case], observers, plan)
        sides[-1].pool.suspend()
        self._fallbacks[case] |= fallbacks_of(measurements)
        return measurements

    def _for_case(self, case: Case, plan: Plan) -> Plan:
        return replace(plan, fallbacks=self._fallbacks[case], timeout=self._rules.timeout)


def _may_be_disturbed_by_the_trace(case: Case, measurements: Sequence[Measurement]) -> bool:
    """Whether to repeat the trial untraced: a trace slows Python down, and displaces any profiler.

    Tracked values that differ between the sides count too, since they may be times.
    """
    if measurements[0].status == "timeout" or ReasonCode.PROFILER_TAKEN in measurements[0].codes:
        return True
    values = [each.timing.samples for each in measurements if each.timing and each.trace]
    return case.style != "timed" and len(values) == len(measurements) and values[0] != values[1]
