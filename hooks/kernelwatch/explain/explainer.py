"""Chooses the cases to profile, within a limit of time, and says what was left out."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Protocol

from kernelwatch.change_impact.change import Change
from kernelwatch.explain.edits import Edit, Edits
from kernelwatch.explain.execution import SourceMap
from kernelwatch.explain.explanation import Explanation, explanation_of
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
_SMALL_CHANGE = 1.6  # below this ratio, the stacks are sampled twice as long
_GATE_SECONDS = 17.0  # of profiling, without the setups and what they compile
_GATE_SECONDS_WITH_SETUPS = 60.0  # no further case is set up after this long
_GATE_KERNELS, _GATE_CAUSES = 3, 5
_LONGEST_CALL_SECONDS = 5.0  # of base and head together, in the gate
_SECONDS_A_CASE = 120.0  # when an explanation is what was asked for
_UNCHANGED_CASES = 5
_READING_SECONDS, _HURRIED_READING_SECONDS = 10.0, 0.7  # for the traces of all unprofiled cases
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
        self._gate, self._compiled, self._source_map = gate, compiled, SourceMap(Edits(change))
        self._is_own = cache(change.is_own)
        self._cleared: set[Edit] = set()
        self._from_traces: dict[Case, Explanation] = {}
        self.explanations = Explanations()

    def profile_failures(self) -> None:
        """Profiles a case for each cause, and then others of the worst from different kernels."""
        verdicts, started, seconds_left = self._verdicts(), time.monotonic(), _GATE_SECONDS
        waiting = [case for case, each in verdicts.items() if each.to_accept and case.style == "timed"]
        waiting = [case for case in waiting if self._gate.evidence[case].call_seconds < _LONGEST_CALL_SECONDS]
        causes, kernels = set[tuple[str, Edit | None]](), list[object]()

        def cause_of(case: Case) -> tuple[str, Edit | None]:
            return verdicts[case].verdict, self._unprofiled(case, verdicts[case]).cause

        for _ in range(_GATE_CAUSES):
            end = time.monotonic() + _READING_SECONDS
            case = next(
                (each for each in waiting if time.monotonic() > end or cause_of(each) not in causes), None
            )
            if not case and len(kernels) < _GATE_KERNELS:
                case = next((each for each in waiting if (each.benchmark, each.device) not in kernels), None)
            if not case or seconds_left <= 0 or time.monotonic() - started > _GATE_SECONDS_WITH_SETUPS:
                break
            causes.add(cause_of(case))
            for each in progress([case], "Explaining"):
                seconds_left -= self._profile(each, verdicts[each], seconds_left)
            causes.add((verdicts[case].verdict, self.explanations.by_case[case.name].cause))
            kernels.append((case.benchmark, case.device))
            waiting.remove(case)

    def profile_all(self) -> None:
        verdicts = {case: each for case, each in self._verdicts().items() if case.style == "timed"}
        verdicts = {case: each for case, each in verdicts.items() if not each.identical}
        unchanged = [case for case in verdicts if verdicts[case].verdict == "unchanged"][:_UNCHANGED_CASES]
        for case in progress(
            [each for each in verdicts if _has_changed(verdicts[each])] + unchanged, "Explaining"
        ):
            self._profile(case, verdicts[case], _SECONDS_A_CASE)
            self.explanations.by_case[case.name].has_more_to_show = False

    def add_unprofiled(self, explains_all: bool, why: str | None = None, is_hurried: bool = False) -> None:
        """Explains the other cases by what the gate has seen of them anyway."""
        end = time.monotonic() + (_HURRIED_READING_SECONDS if is_hurried else _READING_SECONDS)
        done = self.explanations.by_case
        profiled = {each.cause: name for name, each in reversed(done.items()) if each.cause}
        for case, verdict in self._verdicts().items():
            is_wanted = _has_changed(verdict) if explains_all else verdict.to_accept or verdict.looks_slower
            if case.name in done or not is_wanted:
                continue
            has_time = time.monotonic() < end or case in self._from_traces
            explanation = self._unprofiled(case, verdict, has_time)
            if case.style != "timed":
                explanation.unexamined = explanation.unexamined or "Only a timed call can be profiled."
            elif not explanation.unexamined:
                explanation.unexamined = (
                    f"It was not profiled, since {why or self._why_not(case, verdict, profiled)}."
                )
            explanation.has_more_to_show = case.style == "timed" or not has_time
            done[case.name] = explanation

    def _why_not(self, case: Case, verdict: Comparison, profiled: Mapping[Edit, str]) -> str:
        cause = self._from_traces[case].cause if case in self._from_traces else None
        if cause and cause in profiled:
            return f"it runs the same edit as {quoted(profiled[cause])}"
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

    def _unprofiled(self, case: Case, verdict: Comparison, reads_traces: bool = True) -> Explanation:
        known = list(self._known_findings(case, verdict))
        if not reads_traces:
            findings = ranked(known, None, True)
            return Explanation(
                findings, unexamined="Neither its edits nor its profile were looked at, for lack of time."
            )
        if case not in self._from_traces:
            reach = self._gate.reach_of(case)
            self._from_traces[case] = explanation_of(
                ProfiledCase(verdict, []), self._source_map, reach, known, self._cleared
            )
        return self._from_traces[case]

    def _profile(self, case: Case, verdict: Comparison, seconds: float) -> float:
        """Explains the case from its profiles, and returns the seconds that taking them took."""
        profilers = _profilers_for(verdict)
        profiled = ProfiledCase(verdict, [], self._is_own)
        # A side that crashed or hung is not run again.
        roles = {"failed": [0], "missing": [0], "fixed": [1]}.get(verdict.verdict, [0, 1])
        try:
            taken = self._gate.profile(case, roles, tuple(name for name, _ in profilers), seconds)
            unexamined = _left_out(taken, dict(profilers))
            profiled.measurements = [taken[0], taken[1] if taken[1:] else replace(taken[0], profiles={})]
        except Exception as error:  # the verdict stands without its explanation
            unexamined = f"Profiling it failed with {one_line(error)}."
        known = list(self._known_findings(case, verdict))
        explanation = explanation_of(profiled, self._source_map, self._gate.reach_of(case), known)
        explanation.unexamined = explanation.unexamined or unexamined
        explanation.has_more_to_show = _OUT_OF_TIME in (unexamined or "")
        explanation.was_profiled = True
        self.explanations.by_case[case.name] = explanation
        if set(explanation.cleared) - self._cleared:
            self._cleared.update(explanation.cleared)
            self._from_traces.clear()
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


def _left_out(measurements: Sequence[Measurement], subjects: Mapping[str, str]) -> str | None:
    """A sentence on the profilers that gave nothing, for lack of time or through a failure."""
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
    return f"Nothing looked at its {names}, since {why}." if missed else None
