"""The comparison of two commits: round after round of fresh processes, for the cases still undecided."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

from kernelwatch.change_impact.analysis import ChangeImpact
from kernelwatch.change_impact.change import Change
from kernelwatch.change_impact.prose import edits_only_prose
from kernelwatch.formatting.terminal import progress
from kernelwatch.gate import acceptance
from kernelwatch.gate.plausibility import beyond_the_roof
from kernelwatch.gate.suite_resolution import Sides, SuiteResolution, Suites
from kernelwatch.measuring.collisions import DEVICE_IS_TAKEN
from kernelwatch.measuring.core import measure_cases
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import FIRST_CALL, OBSERVERS, UNCHECKED, Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.verdicts.comparison import FAILING, Comparison
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.stopping_rule import Rounds

# Samples are short, so that some of every turn fall between two interruptions by a busy neighbour. Taking
# turns does what a warm-up is for.
PAIRED_PLAN = Plan(
    warmup=0,
    warmup_seconds=0,
    sample_seconds=0.0003,
    turns=2,
    iters=None,
    block_seconds=0.004,
    moves_memory=True,
)
_CHECKED_SECONDS = 0.04  # more than in a run, whose warm-up is checked too
# Watching the memory takes a call of its own. These rounds take the cases in one order, so an import that
# several share falls to the same one.
_PAIRS_WITH_MEMORY = (1, 3, 5)
_VISIT_SECONDS, _PAIRS_OF_SHORT_VISITS = 0.5, 4  # at most; later visits may last longer
_LONGEST_VISIT_SECONDS = 2.0
_USUAL_START_SECONDS = 0.4
_STUDIED_TURNS = 4
_PRECISION = 0.25  # of the threshold: five such pairs put a 99% interval well inside it
_SHORTEST_UNCHECKED_SECONDS = 0.04  # a visit that checks results is longer, since it may be the only one
_SHARE_OF_SCATTER = 0.5  # a pair need not be known much better than pairs agree with each other
_OTHER_PROFILER = "Another profiling tool is already active"  # from Python 3.12 on


@dataclass(frozen=True)
class Rules:
    threshold: float | None = None  # in place of the general one of the settings
    number: int | None = None
    timeout: float | None = None
    parts: int = 1  # the shards, runners and environments that share the false-alarm budget
    is_quick: bool = False  # whether one pair is all that a case gets, unless it looks slower
    planted: Mapping[str, float] = field(default_factory=dict)  # slowdowns of head, by name
    accepted: Sequence[acceptance.Acceptance] = ()
    strict: bool = False
    measures_all: bool = False  # whether a case that ran the same code on both sides gets the full test too
    stores_plain: bool = False  # whether the plain benchmarks' samples are wanted, whatever changed
    explains_all: bool = False  # rather than the worst failures, in a few seconds


class Gate:
    def __init__(
        self, suites: Suites, cases: Sequence[Case], rules: Rules, change: Change | None = None
    ) -> None:
        """Without the change, every case gets the full test."""
        self._untracked = sorted(name for name in (change.untracked if change else ()) if name[-3:] != ".py")
        change = None if rules.measures_all else change
        self.needs_no_run = bool(change and not suites.edited and edits_only_prose(change))
        self._impact = change and ChangeImpact(suites.judging, change.files)
        self._all_sides, self._judging, self._rules = suites.sides, suites.judging, rules
        self._settings = settings = suites.judging[-1].project.settings
        self._resolutions = {case: SuiteResolution(suites, case) for case in cases}
        self._remembering: set[Case] = set()  # timed on new inputs at every call
        self._locked_out: dict[Case, str] = {}
        self._above_the_roof: dict[Case, str] = {}
        self._announced: set[Case] = set()
        self.plain_trials: dict[Case, list[Sequence[Measurement]]] = {}
        self._unrun = {case for case in cases if self._may_stay_unrun(case)}
        self.evidence: dict[Case, Evidence] = {}
        for case in cases:
            threshold = settings.threshold_for([case.name, case.asv_name], rules.threshold)
            self.evidence[case] = Evidence(case, threshold, settings.gated_observers)
        to_run = {case: each for case, each in self.evidence.items() if case not in self._unrun}
        self._rounds = Rounds(to_run, rules.parts, rules.is_quick)

    def run(self, on_failure: Callable[[Comparison], None] = lambda _: None) -> list[Comparison]:
        """May be interrupted at any point; `comparisons` then tells what is known."""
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
                        self._observe(case, pair)
                        self._announce([case], on_failure)
                    for side in self._all_sides:
                        side.pool.close()

    def notes(self) -> list[str]:
        return self._impact.notes() if self._impact and not self.needs_no_run else []

    def comparisons(self, why_stopped: str = "stopped") -> list[Comparison]:
        found = {each.name: each for each in self._rounds.comparisons(why_stopped)}
        for case in self._unrun:
            found[case.name] = replace(self.evidence[case].unrun(), verdict="unchanged", identical=True)
        return [self._completed(case, found[case.name]) for case in self.evidence]

    def sides_of(self, case: Case) -> Sides:
        return self._resolutions[case].sides

    def profile(
        self, case: Case, roles: Sequence[int], profilers: tuple[str, ...], deadline: float
    ) -> list[Measurement]:
        """One more trial, in fresh processes. It adds nothing to the evidence."""
        sides = [self.sides_of(case)[role] for role in roles]
        plan = replace(
            PAIRED_PLAN, check=False, remembers=case in self._remembering, checked_calls=0, checked_seconds=0
        )
        plan = replace(plan, number=self.evidence[case].number, timeout=self._rules.timeout)
        if len(profilers) == 1 or case.style != "timed":
            plan = replace(plan, turns=0)
        else:
            plan = replace(plan, turns=_STUDIED_TURNS, precision=math.inf)
        try:
            return next(
                measure_cases(sides, [case], (), replace(plan, profilers=profilers, deadline=deadline))
            )
        finally:
            for side in self._all_sides:
                side.pool.close()

    def _may_stay_unrun(self, case: Case) -> bool:
        """A case that cannot run, or that one commit lacks, is reported as such whatever changed."""
        if not self.needs_no_run or (case.is_plain and self._rules.stores_plain):
            return False
        sides = self.sides_of(case)
        is_known = all(side.catalogue and case.name in side.catalogue.cases for side in sides)
        return is_known and sides is self._judging and sides[0].has_device_for(case)

    def _in_order(self, cases: list[Case], pair: int) -> list[Case]:
        if self._impact and pair == 1:
            group_of = self._impact.group_of
            groups = {group: at for at, group in enumerate(dict.fromkeys(map(group_of, cases)))}
            cases = sorted(cases, key=lambda case: groups[group_of(case)])
        cases = sorted(cases, key=lambda case: (case.runtime, case.style != "timed"))
        # Some classes share a process, so what one leaves behind must not always precede another.
        # A gated import or compilation, though, has to fall to the same case in every pair.
        return cases[::-1] if pair % 2 == 0 and not self._settings.gated_observers else cases

    def _announce(self, cases: Sequence[Case], on_failure: Callable[[Comparison], None]) -> None:
        for case in (case for case in cases if case not in self._announced):
            found = self._completed(case, self.evidence[case].comparison("undecided"))
            if found.verdict in FAILING and not found.accepted:
                self._announced.add(case)
                on_failure(found)

    def _completed(self, case: Case, found: Comparison) -> Comparison:
        resolution = self._resolutions[case]
        if case in self._locked_out and found.verdict not in FAILING:
            found.verdict, found.reason, found.blocks_pass = "inconclusive", self._locked_out[case], True
        if case in self._above_the_roof and found.verdict == "faster":
            found.verdict, found.reason, found.blocks_pass = "inconclusive", self._above_the_roof[case], True
        if found.verdict in ("new", "fixed") and (file := self._untracked_file_of(case)):
            found.blocks_pass = True
            found.reason = (
                f"{found.reason}; base lacks {file}, which git neither tracks nor ignores: "
                "ignore it to share it between the sides, or `git add` it to make it head's alone"
            )
        found.departure = resolution.note
        would_fail = found.verdict in FAILING or (self._rules.strict and found.verdict == "inconclusive")
        if resolution.raised_version and found.verdict not in ("wrong", "failed", "missing", "skipped"):
            found.accepted_by = resolution.raised_version  # but head must pass the class that it raised
        elif would_fail or found.blocks_pass:
            found.accepted_by = acceptance.source_for(case, self._rules.accepted)
        found.accepted = found.accepted_by is not None
        found.to_accept = acceptance.pattern_for(case.name) if would_fail and not found.accepted else None
        return found

    def _untracked_file_of(self, case: Case) -> str | None:
        """One that may be all that base lacks to run a case of its own suite."""
        if self.sides_of(case) is not self._judging:
            return None
        impact = self._impact
        return next(
            (each for each in self._untracked if not impact or impact.may_have_opened(case, each)), None
        )

    def _observe(self, case: Case, pair: int) -> None:
        resolution = self._resolutions[case]
        base, head = resolution.hear(partial(self._visit, case, pair))
        if base.reason == head.reason == UNCHECKED:  # base's result stands in for a reference
            change = resolution.sides[-1].ask(case.runtime, "changed_output", base.outputs, head.outputs)
            resolution.sides[-1].pool.suspend()
            head = Measurement(case, "wrong", f"{UNCHECKED}, and {change}") if change else head
        if base.status == head.status == "ok" and len(head.unused_iterators) > len(base.unused_iterators):
            head = Measurement(case, "failed", _why_its_work_is_missing(base, head))
        if base.status != "ok" and DEVICE_IS_TAKEN.search(base.reason or ""):
            self._locked_out[case] = f"base could not open the device: {base.reason}"
        if case.is_plain:
            self.plain_trials.setdefault(case, []).append((base, head))
        evidence = self.evidence[case]
        evidence.add(base, head)
        if pair == 1 and self._impact:
            evidence.ran_same_code = resolution.sides is self._judging and self._impact.ran_same_code(case)
        if pair == 1 and (excess := beyond_the_roof(resolution.sides[-1], base, head)):
            self._above_the_roof[case] = excess

    def _visit(self, case: Case, pair: int, sides: Sides) -> list[Measurement]:
        visit = partial(self._measure_once, case, pair, sides)
        if not self._impact or pair > 1 or sides is not self._judging:
            return visit(())
        found = self._impact.trace(case, visit)
        return visit(()) if _may_be_the_traces_doing(case, found) else found

    def _measure_once(
        self, case: Case, pair: int, sides: Sides, traced_folders: tuple[str, ...]
    ) -> list[Measurement]:
        evidence, rules, gated = self.evidence[case], self._rules, self._settings.gated_observers
        watches_memory = pair in _PAIRS_WITH_MEMORY
        plan = replace(
            PAIRED_PLAN,
            check=pair == 1,
            checked_outputs=evidence.checked_outputs,
            remembers=case in self._remembering or (None if pair == 1 else False),
            checked_seconds=_CHECKED_SECONDS,
            watches_imports=watches_memory or bool(gated),
            keeps_jax_code=FIRST_CALL not in gated,
            traced_folders=traced_folders,
            cold_cache=self._settings.cold_cache,
            timeout=rules.timeout,
            number=rules.number or evidence.number,
            precision=max(_PRECISION * evidence.threshold, _SHARE_OF_SCATTER * evidence.scatter),
            trial_seconds=min(_VISIT_SECONDS * max(1, pair / _PAIRS_OF_SHORT_VISITS), _LONGEST_VISIT_SECONDS),
            usual_start_seconds=_USUAL_START_SECONDS,
            planted=rules.planted.get(case.name),
        )
        if pair > 1 or case.is_plain:
            plan = replace(plan, shortest_trial_seconds=_SHORTEST_UNCHECKED_SECONDS)
        if len(sides) == 1:
            plan = replace(plan, turns=0, precision=None, watches_imports=False)
        observers = [name for name in OBSERVERS if watches_memory or name in (*gated, FIRST_CALL)]
        (found,) = measure_cases(sides, [case], observers, plan)
        sides[-1].pool.suspend()
        if any(each.remembers for each in found):
            self._remembering.add(case)
            if all(each.status == "ok" for each in found) and not all(each.remembers for each in found):
                return self._measure_once(case, pair, sides, traced_folders)  # both are timed in the same way
        return found


def _why_its_work_is_missing(base: Measurement, head: Measurement) -> str:
    """Many an iterator is rightly left unread, such as a pool's results. Only a new one is suspect."""
    new = min(head.unused_iterators, key=base.unused_iterators.__contains__)
    advice = "return it or consume it, or set drains_iterators = False to time only its making"
    return f"{new} is never run, so its work is not timed; {advice}"


def _may_be_the_traces_doing(case: Case, found: Sequence[Measurement]) -> bool:
    """A trace slows Python down, and takes the place of a profiler. A tracked value may be a time."""
    if found[0].status == "timeout" or _OTHER_PROFILER in (found[0].reason or ""):
        return True
    values = [each.timing.samples for each in found if each.timing and each.trace]
    return case.style != "timed" and len(values) == len(found) and values[0] != values[1]
