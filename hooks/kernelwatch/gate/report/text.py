"""The report for a terminal. The answer comes last, where the eye is when the command ends."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import groupby

from kernelwatch.formatting.terminal import aligned, printable
from kernelwatch.gate.report.causes import CauseGroup
from kernelwatch.gate.report.cells import (
    TITLES,
    clock_changes,
    figures,
    memory_changes,
    verdict_of,
    without_findings,
)
from kernelwatch.gate.report.summary import Report
from kernelwatch.verdicts.comparison import NOT_COMPARED, Comparison


def report_as_text(
    report: Report, split: bool = False, only_changed: bool = False, by_name: bool = False
) -> Iterator[str]:
    """`split` gives a table for each verdict."""
    yield from (report.log or "").splitlines()
    yield from _tables(report, split, only_changed, by_name)
    groups = report.causes()
    grouped = {id(case) for group in groups for case in (group.lead, *group.others)}
    alone = [CauseGroup(case) for case in report.cases if report.fails(case) and id(case) not in grouped]
    places = {id(case): at for at, case in enumerate(report.worst_first())}
    for group in sorted([*groups, *alone], key=lambda each: places[id(each.lead)]):
        yield from _failure(group) if report.fails(group.lead) else [_title(group.lead), *_why(group)]
    yield from _flame_graph(report)
    for case in report.worst_first():
        yield from (f"{case.name}: {change}" for change in [*clock_changes(case), *memory_changes(case)])
    uncleared = report.uncleared()
    yield from (f"{case.name}: not cleared: {case.reason}" for case in uncleared)
    named = {case.name for case in uncleared}
    others = (case for case in report.worst_first() if case.reason and not report.fails(case))
    others = (case for case in others if case.name not in named)
    for (verdict, reason), count in Counter((case.verdict, case.reason) for case in others).items():
        yield f"{count} {verdict}: {reason}"
    yield from filter(None, [report.identical_cases(), report.passed_probes()])
    for source, count in Counter(case.accepted_by for case in report.cases if case.accepted).items():
        yield f"{count} accepted: {source}"
    yield from (f"{case.name}: {case.departure}" for case in report.cases if case.departure)
    for note, count in Counter(note for case in report.cases for note in case.notes).items():
        yield f"{count} noted: {note}"
    for role, sources in report.sources.items():
        yield from (f"{role} loaded {source}" for source in sources)
    yield from filter(None, [report.differing_packages()])
    yield from (f"Note: {note}" for note in report.notes)
    if lines := report.lines_to_accept():
        yield from ["If this is intended, add to the message of one of the change's commits:", *lines]
    if report.cases and not report.has_run_a_case:
        yield "No case ran on either commit."
    yield from filter(None, [report.problem, report.no_common_case(), report.sensitivity()])
    yield f"{report.headline()} ({report.commits()}, {report.seconds:.0f} s)"


def explanations_as_text(report: Report) -> Iterator[str]:
    """What `kernelwatch explain` prints."""
    yield from (report.log or "").splitlines()
    for group in report.causes():
        yield from ["", _with_figures(group.lead), *_why(group, _with_figures)]
    yield ""
    others = [case for case in report.cases if not case.identical and not case.explained]
    for verdict, count in Counter(case.verdict for case in others).items():
        yield f"{count} {verdict}: not profiled"
    yield from filter(None, [report.identical_cases(), *_flame_graph(report), report.differing_packages()])
    yield from (f"Note: {note}" for note in report.notes)
    yield from filter(None, [report.problem, report.no_common_case()])
    count = sum(bool(case.explanation) for case in report.cases)
    nothing = "The search did not finish." if report.problem else "Nothing was found."
    answer = f"Findings in {count} of {len(report.cases)} cases." if count else nothing
    yield f"{answer} ({report.commits()}, {report.seconds:.0f} s)"


def announce_failure(case: Comparison) -> None:
    """Prints a failure as soon as it is known. On a terminal it replaces the progress line."""
    detail = case.reason or figures(case)[2]
    line = printable(f"{case.name}: {case.verdict}" + (f": {detail}" if detail else ""))
    print(f"\r\x1b[K{line}" if sys.stderr.isatty() else line, file=sys.stderr, flush=True)


def _tables(report: Report, split: bool, only_changed: bool, by_name: bool) -> Iterator[str]:
    hidden = ("skipped", "unchanged") if only_changed else ("skipped",)
    cases = [case for case in report.worst_first() if case.accepted or case.verdict not in hidden]
    cases = [case for case in cases if not case.identical and not case.is_only_compiled]
    rows: list[list[str]] = []
    for verdict, group in groupby(cases, key=lambda case: case.verdict if split else None):
        members = sorted(group, key=lambda case: case.name if by_name else "")
        rows.append(["verdict", "name", *([""] * len(TITLES) if verdict in NOT_COMPARED else TITLES)])
        rows += [*([verdict_of(case), case.name, *figures(case)] for case in members), []]
    if rows:
        yield ""
        yield from aligned(rows, text_columns=2)


def _title(case: Comparison) -> str:
    return f"{case.name}: {verdict_of(case)}"


def _with_figures(case: Comparison) -> str:
    base, head, ratio, *_ = figures(case)
    return ": ".join(
        filter(None, [_title(case), f"{ratio} ({base} to {head})" if ratio else None, case.reason])
    )


def _why(group: CauseGroup, line_of: Callable[[Comparison], str | None] = lambda _: None) -> Iterator[str]:
    """`line_of` gives what must be said of each of the group's other cases, if anything."""
    case = group.lead
    yield from (f"  - {each.text}" for each in case.explanation)
    yield from (f"  {each}" for each in (without_findings(case), case.unexamined, group.remark()) if each)
    additions = {id(other): findings for other, findings in group.additions()}
    for other in group.others:
        if line := line_of(other) or (id(other) in additions and _title(other)):
            yield f"    {line}"
        yield from (f"      - {each.text}" for each in additions.get(id(other), ()))
    if case.to_explain:
        yield f"  look further: {case.to_explain}"
    if case.to_bisect:
        yield f"  find the commit: {case.to_bisect}"


def _flame_graph(report: Report) -> list[str]:
    return [f"Flame graphs: {report.flame_graph}"] if report.flame_graph else []


def _failure(group: CauseGroup) -> Iterator[str]:
    case = group.lead
    yield f"{case.name}: {case.verdict}" + (f": {case.reason}" if case.reason else "")
    yield from (f"  | {line}" for line in (case.output or "").splitlines())
    yield from _why(group, lambda other: other.reason and f"{other.name}: {other.verdict}: {other.reason}")
    if case.reproduce:
        yield f"  reproduce: {case.reproduce}"
