"""Chooses the cases to profile, within a limit of time, and says what was left out."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Protocol

from kernelwatch.change_impact.change import Change
from kernelwatch.explain.edits import Edit
from kernelwatch.explain.explanation import ChangeReader, Explanation
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.findings.resources import metric_findings
from kernelwatch.explain.findings.stacks import for_flame_graph
from kernelwatch.explain.flame_graph import FlameGraph
from kernelwatch.explain.profiles import ProfiledCase
from kernelwatch.explain.ranking import ranked
from kernelwatch.formatting.sentences import listed, quoted
from kernelwatch.formatting.terminal import progress
from kernelwatch.model import profiles
from kernelwatch.model.cases import Case
from kernelwatch.model.compiled import COMPILED_SUFFIX
from kernelwatch.model.errors import one_line
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.traces import Reach
from kernelwatch.verdicts.comparison import FAILING, TIMED, WORST_FIRST, Comparison
from kernelwatch.verdicts.evidence import Evidence

# Each with what it looks at. The most telling come first, in case the time runs out.
_PROFILERS = (
    (profiles.LOADED, "libraries"),
    (profiles.CALL_COUNTS, "calls"),
    (profiles.COMPILED_PROGRAMS, "compiled programs"),
    (profiles.RESOURCES, "use of cores"),
    (profiles.RESOURCES, "use of cores"),  # twice, which shows their noise
    (profiles.STACKS, "time by function"),
    (profiles.DEVICE_ACTIVITY, "launches"),
    (profiles.MACHINE_CODE, "machine code"),
    (profiles.NATIVE_STACKS, "native functions"),
    (profiles.OPERATORS, "operators"),
    (profiles.ALLOCATIONS, "allocations"),
)
_WITHOUT_TIMES = 3  # the first of them are all that a case needs whose times do not matter
_SIDES_THAT_RUN: dict[str, tuple[int, ...]] = {"failed": (0,), "missing": (0,), "fixed": (1,)}
_SMALL_CHANGE = 1.6  # below this ratio, the stacks are sampled twice as long
_GATE_SECONDS = 17.0  # of profiling, without the setups and what they compile
_GATE_SECONDS_WITH_SETUPS = 60.0  # no further case is set up after this long
_GATE_KERNELS, _GATE_CAUSES = 3, 5
_LONGEST_CALL_SECONDS = 5.0  # of base and head together, in the gate
_SECONDS_A_CASE = 120.0  # when an explanation is what was asked for
_UNCHANGED_CASES = 5
_READING_SECONDS, _HURRIED_READING_SECONDS = 10.0, 0.5  # for the edits of all unprofiled cases
_OUT_OF_TIME = "the time for profiles ran out"


@dataclass
class Explanations:
    by_case: dict[str, Explanation] = field(default_factory=dict)  # by its name
    profiles: list[FlameGraph] = field(default_factory=list)


class DecidedCases(Protocol):
    """What an explanation needs of the comparison whose verdicts it explains."""

    @property
    def evidence(self) -> Mapping[Case, Evidence]: ...

    def comparisons(self) -> list[Comparison]:
        """One for each case of `evidence`, in its order."""

    def reach_of(self, case: Case) -> Reach: ...

    def profile(
        self, case: Case, roles: Sequence[int], profilers: tuple[str, ...], seconds: float
    ) -> list[Measurement]:
        """Runs the profilers on base (0), head (1) or both, in fresh processes. No verdict changes."""


class Explainer:
    """It may be made before the verdicts are, so that it can tell what is known after an interrupt."""

    def __init__(self, gate: DecidedCases, change: Change, compiled: Sequence[Comparison]) -> None:
        self._gate, self._compiled, self._reader = gate, compiled, ChangeReader(change)
        self._is_own = cache(change.is_own)
        self._from_traces: dict[tuple[Case, str], Explanation] = {}  # by the verdict too
        self._reading_seconds = _READING_SECONDS  # that are left
        self.explanations = Explanations()

    def read_ahead(self, verdict: Comparison) -> None:
        """Explains a failure as soon as it is known, since a spent budget would leave no time to."""
        for case in (each for each in self._gate.evidence if each.name == verdict.name):
            self._unprofiled(case, verdict)

    def profile_failures(self) -> None:
        """Profiles a case for each cause, and then others of the worst from different kernels."""
        verdicts, started, seconds_left = self._verdicts(), time.monotonic(), _GATE_SECONDS
        waiting = [
            case for case, each in verdicts.items() if each.to_accept and self._can_profile(case, each)
        ]
        waiting = [case for case in waiting if self._gate.evidence[case].call_seconds < _LONGEST_CALL_SECONDS]
        causes, kernels = set[tuple[str, Edit | None]](), list[object]()

        def cause_of(case: Case) -> tuple[str, Edit | None]:
            return verdicts[case].verdict, self._unprofiled(case, verdicts[case]).cause

        for _ in range(_GATE_CAUSES):
            case = next((each for each in waiting if cause_of(each) not in causes), None)
            if not case and len(kernels) < _GATE_KERNELS:
                case = next((each for each in waiting if (each.benchmark, each.device) not in kernels), None)
            if not case or seconds_left <= 0 or time.monotonic() - started > _GATE_SECONDS_WITH_SETUPS:
                break
            causes.add(cause_of(case))
            for each in progress([case], "Explaining"):
                seconds_left -= self._profile(each, verdicts[each], seconds_left, _READING_SECONDS)
            causes.add((verdicts[case].verdict, self.explanations.by_case[case.name].cause))
            kernels.append((case.benchmark, case.device))
            waiting.remove(case)

    def profile_all(self) -> None:
        self._reading_seconds = _SECONDS_A_CASE
        verdicts = {case: each for case, each in self._verdicts().items() if not each.identical}
        cases = [case for case, each in verdicts.items() if self._can_profile(case, each)]
        changed = [case for case in cases if _has_changed(verdicts[case])]
        unchanged = [case for case in cases if verdicts[case].verdict == "unchanged"][:_UNCHANGED_CASES]
        for case in progress(changed + unchanged, "Explaining"):
            self._profile(case, verdicts[case], _SECONDS_A_CASE, _SECONDS_A_CASE)
            self.explanations.by_case[case.name].has_more_to_show = False

    def add_unprofiled(self, explains_all: bool, why: str | None = None, is_hurried: bool = False) -> None:
        """Explains the other cases by what the gate has seen of them anyway."""
        if is_hurried:
            self._reading_seconds = _HURRIED_READING_SECONDS
        done = self.explanations.by_case
        profiled = {
            each.cause: name for name, each in reversed(done.items()) if each.cause and each.was_profiled
        }
        for case, verdict in self._verdicts().items():
            is_wanted = _has_changed(verdict) if explains_all else verdict.to_accept or verdict.looks_slower
            if case.name in done or not is_wanted:
                continue
            done[case.name] = explanation = self._unprofiled(case, verdict)
            if self._can_profile(case, verdict):
                since = why or self._why_not(
                    case, verdict, profiled.get(explanation.cause) if explanation.cause else None
                )
                explanation.leave_out(f"It was not profiled, since {since}.", could_be_shown=True)
            elif not explanation.findings:
                explanation.leave_out("Only a timed call that both sides can make is profiled.")

    def _can_profile(self, case: Case, verdict: Comparison) -> bool:
        """Between two environments, even one side alone shows which packages the case imports."""
        has_both_sides = verdict.verdict not in _SIDES_THAT_RUN
        return case.style == "timed" and (has_both_sides or bool(self._reader.change.packages))

    def _why_not(self, case: Case, verdict: Comparison, alike: str | None) -> str:
        if alike:
            return f"it runs the same edit as {quoted(alike)}"
        if not verdict.to_accept:
            return "it has no verdict"
        if self._gate.evidence[case].call_seconds >= _LONGEST_CALL_SECONDS:
            return "its call is too long for the gate to wait for"
        return "the gate profiles only its worst few failures"

    def _verdicts(self) -> dict[Case, Comparison]:
        """The worst first."""

        def rank(pair: tuple[Case, Comparison]) -> tuple[int, float]:
            return WORST_FIRST.index(pair[1].verdict), -abs((pair[1].ratio or 1) - 1)

        return dict(sorted(zip(self._gate.evidence, self._gate.comparisons(), strict=True), key=rank))

    def _unprofiled(self, case: Case, verdict: Comparison) -> Explanation:
        if (key := (case, verdict.verdict)) not in self._from_traces:
            known, started = list(self._known_findings(case, verdict)), time.monotonic()
            if self._reading_seconds <= 0:
                unread = Explanation(ranked(known, None, True), needs_bisection=False)
                unread.leave_out("Its edits were not read, for lack of time.", could_be_shown=True)
                return unread
            profiled, reach = ProfiledCase(verdict, []), self._gate.reach_of(case)
            self._from_traces[key] = self._reader.explain(
                profiled, reach, known, started + self._reading_seconds
            )
            self._reading_seconds -= time.monotonic() - started
        return self._from_traces[key]

    def _profile(self, case: Case, verdict: Comparison, seconds: float, reading_seconds: float) -> float:
        """Explains the case from its profiles, and returns the seconds that taking them took."""
        profilers, roles = _profilers_for(verdict), _SIDES_THAT_RUN.get(verdict.verdict, (0, 1))
        profiled, is_out_of_time = ProfiledCase(verdict, [], self._is_own), False
        try:
            taken = self._gate.profile(case, roles, tuple(name for name, _ in profilers), seconds)
            unexamined, is_out_of_time = _left_out(taken, dict(profilers))
            profiled.measurements = [taken[0], taken[1] if taken[1:] else replace(taken[0], profiles={})]
        except Exception as error:  # the verdict stands without its explanation
            unexamined = f"Profiling it failed with {one_line(error)}."
        known, deadline = list(self._known_findings(case, verdict)), time.monotonic() + reading_seconds
        explanation = self._reader.explain(profiled, self._gate.reach_of(case), known, deadline)
        if unexamined:
            explanation.leave_out(unexamined, could_be_shown=is_out_of_time)
        explanation.was_profiled = True
        self.explanations.by_case[case.name] = explanation
        if newly_cleared := set(explanation.cleared) - self._reader.cleared:
            self._reader.cleared |= newly_cleared
            self._from_traces = {
                key: each for key, each in self._from_traces.items() if each.cause not in newly_cleared
            }
        if stacks := profiled.samples_of(profiles.NATIVE_STACKS) or profiled.stacks:
            base, head = map(for_flame_graph, stacks)
            self.explanations.profiles.append(FlameGraph(case.name, base, head, *profiled.seconds))
        return max((each.profile_seconds for each in profiled.measurements), default=0.0)

    def _known_findings(self, case: Case, verdict: Comparison) -> Iterator[Finding]:
        if mistakes := self._gate.evidence[case].mistakes:
            yield Finding("mistakes", mistakes)
        yield from metric_findings(verdict, self._gate.evidence[case].deciding_metric)
        for entry in self._compiled if verdict.verdict in TIMED else ():
            if entry.name == case.name + COMPILED_SUFFIX:
                yield from (
                    Finding("gpu_code", each.text) for each in entry.explanation if each.kind != "files"
                )


def _has_changed(verdict: Comparison) -> bool:
    return verdict.verdict in (*FAILING, "faster", "fixed") or (
        verdict.verdict == "inconclusive" and bool(verdict.pairs)
    )


def _profilers_for(verdict: Comparison) -> list[tuple[str, str]]:
    if verdict.verdict not in TIMED or not verdict.pairs:
        return list(_PROFILERS[:_WITHOUT_TIMES])
    is_small = verdict.verdict != "unchanged" and abs(math.log(verdict.ratio or 1)) < math.log(_SMALL_CHANGE)
    return [each for each in _PROFILERS for _ in range(2 if is_small and each[0] == profiles.STACKS else 1)]


def _left_out(measurements: Sequence[Measurement], subjects: Mapping[str, str]) -> tuple[str | None, bool]:
    """A sentence on the profilers that gave nothing, and whether that was for lack of time."""
    ran = [name for name in subjects if all(name in each.profiles for each in measurements)]
    failed = [
        name
        for name in ran
        if any(
            isinstance(run, profiles.ProfilerFailure) for each in measurements for run in each.profiles[name]
        )
    ]
    missed, why = [name for name in subjects if name not in ran], _OUT_OF_TIME
    if missed and (ended := next((each for each in measurements if each.status != "ok"), None)):
        why = f"its run ended with {quoted(ended.reason or ended.status)}"
    elif not missed:
        missed, why = failed, "a profiler failed, as the notes say"
    names = listed([subjects[name] for name in missed], len(subjects))
    return f"Nothing looked at its {names}, since {why}." if missed else None, bool(
        missed
    ) and why is _OUT_OF_TIME
