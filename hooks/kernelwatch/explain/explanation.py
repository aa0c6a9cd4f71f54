"""One case's explanation, from what the gate knows of it and from any profiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from kernelwatch.change_impact.change import Change
from kernelwatch.explain.attribution import Attribution
from kernelwatch.explain.commits import Commits
from kernelwatch.explain.disassembly import missing_tool
from kernelwatch.explain.edits import Edit, Edits, OutOfTimeError
from kernelwatch.explain.execution import Execution, SourceMap
from kernelwatch.explain.findings import Finding
from kernelwatch.explain.findings.activity import activity_findings
from kernelwatch.explain.findings.call_counts import call_count_findings
from kernelwatch.explain.findings.compiled_programs import compiled_program_findings
from kernelwatch.explain.findings.edits import (
    commit_findings,
    edit_findings,
    library_findings,
    unseen_findings,
)
from kernelwatch.explain.findings.environment import environment_findings
from kernelwatch.explain.findings.hot_code import hot_code_findings
from kernelwatch.explain.findings.packages import package_findings
from kernelwatch.explain.findings.resources import resource_findings
from kernelwatch.explain.findings.stacks import stack_findings
from kernelwatch.explain.ordering import explains_most, in_order
from kernelwatch.explain.profiles import ProfiledCase
from kernelwatch.explain.ranking import OF_PROGRAMS, SURROUNDINGS, ranked
from kernelwatch.explain.suspects import Use, rebuilt_libraries, suspects_in
from kernelwatch.formatting.sentences import listed, names_quoted_in, quoted
from kernelwatch.model import profiles
from kernelwatch.model.errors import one_line
from kernelwatch.model.traces import Code, Reach
from kernelwatch.verdicts.comparison import ReportedFinding

_MOST_EDITS_TRACED_TO_COMMITS = 40


@dataclass
class Explanation:
    findings: list[ReportedFinding] = field(default_factory=list)
    cause: Edit | None = None
    cleared: Sequence[Edit] = ()  # edits that ran, while others were measured to make most of the change
    was_profiled: bool = False
    unexamined: str | None = None  # what was not looked at, and why
    has_more_to_show: bool = False  # whether `kernelwatch explain` would look at that
    needs_bisection: bool = True
    notes: list[str] = field(default_factory=list)

    def leave_out(self, sentence: str, could_be_shown: bool = False) -> None:
        self.unexamined = f"{self.unexamined} {sentence}" if self.unexamined else sentence
        self.has_more_to_show |= could_be_shown


class ChangeReader:
    """Explains the cases of one change, and keeps what it has read of that change."""

    def __init__(self, change: Change) -> None:
        self.change, self._edits = change, Edits(change)
        self._source_map, self._commits = SourceMap(self._edits), Commits(self._edits)
        self.cleared: set[Edit] = set()  # the edits that made no difference in some profiled case

    def explain(
        self, case: ProfiledCase, reach: Reach, known: Sequence[Finding], deadline: float
    ) -> Explanation:
        """No more of the change is read after `deadline`, by the monotonic clock."""
        explanation, findings, has_changed = Explanation(), list(known), case.verdict.verdict != "unchanged"
        loaded = [each for side in case.all_of(profiles.LOADED) for each in side]
        findings += package_findings(self.change.packages or (), loaded)
        self._edits.deadline = deadline
        try:
            for finding in self._of_the_machine(case, explanation):
                findings.append(finding)
            for finding in self._of_the_edits(case, reach, list(findings), explanation):
                findings.append(finding)
        except OutOfTimeError:
            explanation.leave_out("Its edits were not all read, for lack of time.", could_be_shown=True)
            if all(each.kind != "files" for each in findings):
                findings += self._of_the_files(reach)
        except Exception as error:  # the verdict stands without its explanation
            explanation.leave_out(f"Its explanation broke off with {one_line(error)}.")
        explanation.needs_bisection |= any(each.kind in (*SURROUNDINGS, "build") for each in findings)
        explanation.needs_bisection &= has_changed and self.change.commit_count > 1
        explanation.findings = ranked(findings, case.is_worse, has_changed, case.has_telling_stacks)
        explanation.notes += case.profiler_failures()
        return explanation

    def _of_the_machine(self, case: ProfiledCase, explanation: Explanation) -> Iterator[Finding]:
        if not case.measurements:
            return
        if loaded := case.pair_of(profiles.LOADED):
            yield from environment_findings(self.change, *loaded)
        yield from resource_findings(case)
        yield from activity_findings(case)
        yield from compiled_program_findings(case)
        yield from call_count_findings(case)
        if case.pair_of(profiles.MACHINE_CODE):
            explanation.notes += filter(None, [missing_tool()])
            yield from hot_code_findings(case)

    def _of_the_edits(
        self, case: ProfiledCase, reach: Reach, others: Sequence[Finding], explanation: Explanation
    ) -> Iterator[Finding]:
        sources = [
            [Code(each.file, each.line, each.function) for each in side.sources]
            for side in case.pair_of(profiles.COMPILED_PROGRAMS)
        ]
        execution = Execution(self._source_map, reach, case.pair_of(profiles.CALL_COUNTS), sources)
        execution.is_partial |= bool(case.verdict.probe)  # another input may take another path
        if not execution.loaded:
            yield from self._of_the_files(reach)
            return
        suspects = suspects_in(execution)
        attribution = Attribution(case, suspects, execution) if case.has_telling_stacks else None
        if attribution:
            attribution.add_shifts()
        located = [name for each in others if each.kind in OF_PROGRAMS for name in names_quoted_in(each.text)]
        suspects, explanation.cause = in_order(suspects, case.verdict, located[::-1], self.cleared)
        if explains_most(suspects):
            explanation.cleared = [
                each.edit for each in suspects[1:] if not each.shift and each not in suspects[0].rivals
            ]
        yield from stack_findings(case, suspects, attribution.owners if attribution else ())
        yield from library_findings(rebuilt_libraries(execution))
        if not suspects or suspects[0].use is Use.UNSEEN:
            yield from unseen_findings(self._edits, self._commits, suspects)
            return
        yield from edit_findings(self._commits, suspects)
        if self.change.commit_count > 1 and len(suspects) <= _MOST_EDITS_TRACED_TO_COMMITS:
            made = [self._commits.making(each.edit) for each in suspects]
            behind = list(dict.fromkeys(commit for commits in made for commit in commits))
            explanation.needs_bisection = len(behind) != 1 or not all(made)
            is_all = all(each.kind != "dependencies" for each in others)
            yield from commit_findings(self._commits, suspects, behind, is_all)

    def _of_the_files(self, reach: Reach) -> Iterator[Finding]:
        """What can be said without reading any file's code."""
        files = ((side, file) for side, each in enumerate(reach.traces) if each for file in each.loaded)
        names = {*filter(None, (self._source_map.name_of(*each) for each in files)), *reach.opened}
        if not any(reach.traces) and self.change.paths:
            paths = listed(list(map(quoted, self.change.paths)))
            yield Finding("unseen_files", f"What it runs could not be traced; the change edits {paths}.")
        elif used := sorted({path for name in names for path in self._edits.sources_of(name)}):
            yield Finding("other_files", f"Of the edited files, it loads {listed(list(map(quoted, used)))}.")
