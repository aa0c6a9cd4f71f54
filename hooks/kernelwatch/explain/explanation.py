"""One case's explanation, from what the gate knows of it and from any profiles."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from kernelwatch.explain.attribution import Attribution, in_order
from kernelwatch.explain.disassembly import missing_tool
from kernelwatch.explain.edits import Edit
from kernelwatch.explain.execution import Execution, SourceMap
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.findings.activity import activity_findings
from kernelwatch.explain.findings.call_counts import call_count_findings
from kernelwatch.explain.findings.compiled_programs import compiled_program_findings
from kernelwatch.explain.findings.edits import (
    commit_findings,
    commits_behind,
    edit_findings,
    explains_most,
    library_findings,
)
from kernelwatch.explain.findings.environment import environment_findings
from kernelwatch.explain.findings.hot_code import hot_code_findings
from kernelwatch.explain.findings.packages import package_findings
from kernelwatch.explain.findings.resources import resource_findings
from kernelwatch.explain.findings.stacks import stack_findings
from kernelwatch.explain.profiles import ProfiledCase
from kernelwatch.explain.ranking import SURROUNDINGS, ranked
from kernelwatch.explain.suspects import Suspect, Use, rebuilt_libraries, suspects_in
from kernelwatch.model import profiles
from kernelwatch.model.errors import one_line
from kernelwatch.model.traces import Code, Reach
from kernelwatch.verdicts.comparison import ReportedFinding


@dataclass
class Explanation:
    findings: list[ReportedFinding] = field(default_factory=list)
    suspects: Sequence[Suspect] = ()  # the likeliest first
    was_profiled: bool = False
    unexamined: str | None = None  # what was not looked at, and why
    has_more_to_show: bool = False  # whether `kernelwatch explain` would look at that
    needs_bisection: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def cause(self) -> Edit | None:
        return self.suspects[0].edit if self.suspects and self.suspects[0].use < Use.UNSEEN else None

    @property
    def cleared(self) -> list[Edit]:
        """The edits that ran, while others were measured to make most of the change."""
        return (
            [each.edit for each in self.suspects[1:] if not each.shift]
            if explains_most(self.suspects)
            else []
        )


def explanation_of(
    case: ProfiledCase,
    source_map: SourceMap,
    reach: Reach,
    known: Sequence[Finding],
    cleared: Collection[Edit] = (),
) -> Explanation:
    """`cleared` holds the edits that made no difference in other cases."""
    explanation, findings, verdict = Explanation(), list(known), case.verdict
    try:
        for finding in _findings(explanation, case, source_map, reach, cleared):
            findings.append(finding)
    except Exception as error:  # the verdict stands without its explanation
        explanation.unexamined = f"Its explanation broke off with {one_line(error)}."
    loaded = [each for side in case.all_of(profiles.LOADED) for each in side]
    findings += package_findings(source_map.edits.change.packages or (), loaded)
    explanation.needs_bisection |= any(each.kind in (*SURROUNDINGS, "build") for each in findings)
    explanation.needs_bisection &= source_map.edits.change.commit_count > 1 and verdict.verdict != "unchanged"
    explanation.findings = ranked(
        findings, case.is_worse, verdict.verdict != "unchanged", case.has_telling_stacks
    )
    explanation.notes += case.profiler_failures()
    return explanation


def _findings(
    explanation: Explanation,
    case: ProfiledCase,
    source_map: SourceMap,
    reach: Reach,
    cleared: Collection[Edit],
) -> Iterator[Finding]:
    edits, change, verdict = source_map.edits, source_map.edits.change, case.verdict
    sources = [
        [Code(each.file, each.line, each.function) for each in side.sources]
        for side in case.pair_of(profiles.COMPILED_PROGRAMS)
    ]
    execution = Execution(source_map, reach, case.pair_of(profiles.CALL_COUNTS), sources)
    execution.is_partial |= bool(verdict.probe)  # another input may take another path
    suspects = suspects_in(execution)
    attribution = Attribution(case, suspects, execution) if case.has_telling_stacks else None
    if attribution:
        attribution.add_shifts()
    # Samples cannot see into a compiled program, nor be taken of a crash, but both may name a function.
    of_programs = list(compiled_program_findings(case, case.is_own))
    clue = " ".join(
        name for each in of_programs[:1] for name in each.text.split("`")[1::2] if ":" not in name
    )
    if verdict.verdict == "failed":
        clue = f"{verdict.reason} {verdict.output}"
    explanation.suspects = suspects = in_order(suspects, case.is_worse, clue, cleared)
    explanation.needs_bisection = len(commits_behind(edits, suspects)) != 1
    yield from edit_findings(edits, suspects)
    yield from commit_findings(edits, suspects)
    yield from library_findings(rebuilt_libraries(execution))
    if not case.measurements:
        return
    if loaded := case.pair_of(profiles.LOADED):
        yield from environment_findings(change, *loaded)
    yield from resource_findings(case)
    yield from activity_findings(case)
    yield from of_programs
    yield from stack_findings(case, suspects, attribution.owners if attribution else ())
    yield from call_count_findings(case)
    if case.pair_of(profiles.MACHINE_CODE):
        explanation.notes += filter(None, [missing_tool()])
        yield from hot_code_findings(case, case.is_own)
