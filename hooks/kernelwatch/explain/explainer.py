"""Chooses the cases to explain, profiles them within a limit of time, and collects the findings."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from kernelwatch.change_impact.change import Change
from kernelwatch.explain.disassembly import missing_tool
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.findings.activity import activity_findings
from kernelwatch.explain.findings.edits import edit_findings
from kernelwatch.explain.findings.environment import environment_findings
from kernelwatch.explain.findings.hot_code import hot_code_findings
from kernelwatch.explain.findings.packages import package_findings
from kernelwatch.explain.findings.resources import resource_findings
from kernelwatch.explain.findings.stacks import for_flame_graph, stack_findings
from kernelwatch.explain.flame_graph import FlameGraph
from kernelwatch.explain.profiles import ProfiledCase
from kernelwatch.explain.ranking import ranked
from kernelwatch.formatting.terminal import progress
from kernelwatch.model import profiles
from kernelwatch.model.cases import Case
from kernelwatch.model.compiled import COMPILED_SUFFIX
from kernelwatch.model.errors import one_line
from kernelwatch.model.measurements import Measurement
from kernelwatch.verdicts.comparison import FAILING, TIMED, WORST_FIRST, Comparison, ReportedFinding
from kernelwatch.verdicts.evidence import Evidence

_PROFILERS = (  # the cheap ones first, in case the time runs out
    profiles.LOADED,
    profiles.RESOURCES,
    profiles.RESOURCES,  # twice, which shows their noise
    profiles.DEVICE_ACTIVITY,
    profiles.MACHINE_CODE,
    profiles.STACKS,
    profiles.OPERATORS,
    profiles.ALLOCATIONS,
)
_GATE_SECONDS = 17.0  # of the 20 that explaining may add; reading the last profiles takes the rest
_GATE_CASES = 3
_SECONDS_A_CASE = 120.0  # when an explanation is what was asked for
_UNCHANGED_CASES = 5


@dataclass
class Explanations:
    causes: dict[str, list[ReportedFinding]] = field(default_factory=dict)  # by the case's name
    profiles: list[FlameGraph] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class DecidedCases(Protocol):
    """What an explanation needs of the comparison whose verdicts it explains."""

    @property
    def evidence(self) -> Mapping[Case, Evidence]: ...

    def comparisons(self) -> list[Comparison]:
        """One for each case of `evidence`, in its order."""

    def profile(
        self, case: Case, roles: Sequence[int], profilers: tuple[str, ...], deadline: float
    ) -> list[Measurement]:
        """Runs the profilers on base (0), head (1) or both, in fresh processes. No verdict changes."""


class Explainer:
    def __init__(self, gate: DecidedCases, change: Change, compiled: Sequence[Comparison]) -> None:
        self._gate, self._change = gate, change
        self._of_gpu_code = {each.name.removesuffix(COMPILED_SUFFIX): each.explanation for each in compiled}
        self._verdicts = dict(zip(gate.evidence, gate.comparisons(), strict=True))
        self.explanations = Explanations()

    def explain_failures(self) -> None:
        failing = [case for case in self._worst_first() if self._verdicts[case].to_accept]
        for case in failing:  # what is known without a profile
            if known := [*self._known_findings(case), *package_findings(self._change.packages or ())]:
                self.explanations.causes[case.name] = ranked(known, None, True)
        # Other sizes and dtypes of one kernel mostly share their cause.
        firsts = {(case.benchmark, case.device): case for case in reversed(failing)}.values()
        deadline, longest = time.monotonic() + _GATE_SECONDS, 0.0
        chosen = sorted(failing, key=lambda case: case not in firsts)[:_GATE_CASES]
        for case in progress(chosen, "Explaining") if chosen else ():
            if (started := time.monotonic()) + longest < deadline:
                self._explain(case, deadline)
                longest = max(longest, time.monotonic() - started)

    def explain_all(self) -> None:
        cases = [case for case in self._worst_first() if not self._verdicts[case].identical]
        verdicts = {case: self._verdicts[case].verdict for case in cases}
        unchanged = [case for case in cases if verdicts[case] == "unchanged"][:_UNCHANGED_CASES]
        changed = [case for case in cases if verdicts[case] in (*FAILING, "inconclusive", "faster", "fixed")]
        for case in progress(changed + unchanged, "Explaining"):
            self._explain(case, time.monotonic() + _SECONDS_A_CASE)

    def _worst_first(self) -> list[Case]:
        def rank(case: Case) -> tuple[int, float]:
            comparison = self._verdicts[case]
            return WORST_FIRST.index(comparison.verdict), -abs((comparison.ratio or 1) - 1)

        return sorted(self._verdicts, key=rank)

    def _explain(self, case: Case, deadline: float) -> None:
        verdict, findings = self._verdicts[case], list(self._known_findings(case))
        profiled = ProfiledCase(verdict, [], self._gate.evidence[case].deciding_metric)
        try:
            profiled.measurements = self._measurements(case, verdict, deadline)
            self.explanations.notes += profiled.profiler_failures()
            for finding in self._findings(profiled):
                findings.append(finding)
        except Exception as error:  # the verdict stands without its explanation
            self.explanations.notes.append(f"{case.name} was not fully explained: {one_line(error)}")
        loaded = [each for side in profiled.all_of(profiles.LOADED) for each in side]
        findings += package_findings(self._change.packages or (), loaded)
        if time.monotonic() > deadline:
            self.explanations.notes.append(
                f"The time to explain {case.name} ran out; `kernelwatch explain` takes longer."
            )
        self.explanations.causes[case.name] = ranked(
            findings, profiled.is_worse, verdict.verdict != "unchanged"
        )
        if stacks := profiled.pair_of(profiles.STACKS):
            base, head = map(for_flame_graph, stacks)
            self.explanations.profiles.append(FlameGraph(case.name, base, head, *profiled.seconds))

    def _measurements(self, case: Case, verdict: Comparison, deadline: float) -> list[Measurement]:
        """Profiles both sides. One that crashed or hung is not rerun; the other shows the files loaded."""
        is_timed = verdict.verdict in TIMED and verdict.pairs
        roles = {"failed": [0], "missing": [0], "fixed": [1]}.get(verdict.verdict, [0, 1])
        measurements = self._gate.profile(case, roles, _PROFILERS if is_timed else _PROFILERS[:1], deadline)
        return (
            measurements if len(measurements) == 2 else [*measurements, replace(measurements[0], profiles={})]
        )

    def _known_findings(self, case: Case) -> Iterator[Finding]:
        if mistakes := self._gate.evidence[case].mistakes:
            yield Finding("mistakes", mistakes)
        if self._verdicts[case].verdict in TIMED:
            yield from (
                Finding("gpu_code", each.text)
                for each in self._of_gpu_code.get(case.name, ())
                if each.kind != "files"
            )

    def _findings(self, profiled: ProfiledCase) -> Iterator[Finding]:
        change = self._change
        files = [path for side in profiled.all_of(profiles.LOADED) for each in side for path in each.files]
        yield from edit_findings(change, change.edits_to(files))
        if loaded := profiled.pair_of(profiles.LOADED):
            yield from environment_findings(change, *loaded)
        yield from resource_findings(profiled)
        yield from activity_findings(profiled)
        yield from stack_findings(profiled, change.is_own)
        if profiled.pair_of(profiles.MACHINE_CODE):
            self.explanations.notes += filter(None, [missing_tool()])
            yield from hot_code_findings(profiled, change.is_own)
