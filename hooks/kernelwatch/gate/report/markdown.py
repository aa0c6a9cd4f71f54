"""The report for a pull request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from kernelwatch.formatting.markdown import code, fenced, sentence
from kernelwatch.formatting.terminal import printable
from kernelwatch.gate.report.causes import CauseGroup
from kernelwatch.gate.report.cells import (
    TITLES,
    clock_changes,
    figures,
    memory_changes,
    verdict_of,
    without_findings,
)
from kernelwatch.gate.report.files import save_report_json
from kernelwatch.gate.report.portable import PLACEHOLDER, portable, without_local_folders
from kernelwatch.gate.report.summary import Report
from kernelwatch.system.files import write_atomically
from kernelwatch.verdicts.comparison import Comparison, ReportedFinding

REPORTS_FOLDER = Path(".asv/reports")  # beside asv.conf.json
FLAME_GRAPH = REPORTS_FOLDER / "flame-graphs.html"

# GitHub refuses a comment of more than 65,536 characters. The rest is room for the headings below.
_LARGEST_BYTES = 60_000
_LONGEST_COMMAND = 2000
_LONGEST_LOG = 3000
_MOST_NOTES = 10
_LARGEST_EXPLANATIONS, _LARGEST_COMMANDS = 9_000, 6_000
_MOST_OPEN_ROWS, _OPEN_ROWS_OF_MANY = 8, 5
_MOST_OPEN_FINDINGS, _OPEN_FINDINGS_OF_MANY = 8, 3
_MOST_OPEN_CAUSES = 3
_MOST_ACCEPTING_LINES = 4
_COLUMNS = ("verdict", "case", *TITLES, "reason")
_HEADER = f"| {' | '.join(_COLUMNS)} |\n|---|---|{'--:|' * len(TITLES)}---|"
_FOLDED = ("skipped", "unchanged")


def report_as_markdown(report: Report) -> str:
    """What is open fits one screen, however many cases fail. The rest is folded."""
    blocks, groups = list(_opening(report)), report.causes()
    cases = [case for case in report.worst_first() if not case.identical]
    cases = [case for case in cases if not (case.compiled and case.verdict in ("unchanged", "new"))]
    in_view = _in_view(cases, groups)
    findings, how_to_accept = list(_findings(groups)), _how_to_accept(report)
    commands = _commands(report, cases, groups)
    texts = [*blocks, *findings, *commands, *how_to_accept]
    bytes_left = _LARGEST_BYTES - sum(len(each.encode()) for each in texts)
    # Cases are taken worst first until the comment is full.
    rows: dict[str | None, list[str]] = {None: []}
    for case in sorted(cases, key=lambda case: id(case) not in in_view):
        bytes_left -= len((row := _row(case)).encode()) + 1
        if bytes_left < 0:
            break
        rows.setdefault(None if id(case) in in_view else _fold_of(case), []).append(row)

    left_out = len(cases) - sum(map(len, rows.values()))
    if shown := rows.pop(None):
        blocks.append(_table(shown))
    folded = Counter(_fold_of(case) for case in cases if id(case) not in in_view)
    folds = {
        title: _folded(f"{folded[title]} {title}", _table(each)) for title, each in rows.items() if title
    }
    blocks += [folds.pop(title) for title in list(folds) if title not in _FOLDED]
    blocks += [*findings, *commands, *how_to_accept, *folds.values()]
    if left_out:
        blocks.append(f"{left_out} more cases are in `latest.json`.")
    return "\n\n".join(blocks) + "\n"


def _in_view(cases: Sequence[Comparison], groups: Sequence[CauseGroup]) -> set[int]:
    """The ids of the cases whose rows are open. Of many, one for each cause and each verdict comes first."""
    notable = [case for case in cases if _fold_of(case) not in _FOLDED]
    if len(notable) <= _MOST_OPEN_ROWS:
        return set(map(id, notable))
    leads = {id(each.lead) for each in groups[:_MOST_OPEN_CAUSES]}
    leads |= set(map(id, {_fold_of(case): case for case in reversed(notable)}.values()))
    return set(map(id, sorted(notable, key=lambda case: id(case) not in leads)[:_OPEN_ROWS_OF_MANY]))


def _findings(groups: Sequence[CauseGroup]) -> Iterator[str]:
    is_crowded = len(groups) > 1 or sum(len(each.others) for each in groups) >= _MOST_OPEN_ROWS
    most, rest = _OPEN_FINDINGS_OF_MANY if is_crowded else _MOST_OPEN_FINDINGS, list[str]()
    for group in groups[:_MOST_OPEN_CAUSES]:
        yield _found_in(group.lead, group.lead.explanation[:most], _remarks(group))
        if further := group.lead.explanation[most:]:
            rest.append(_found_in(group.lead, further))
        rest += (_found_in(*each) for each in group.additions())
    for group in groups[_MOST_OPEN_CAUSES:]:
        rest.append(_found_in(group.lead, group.lead.explanation, _remarks(group)))
        rest += (_found_in(*each) for each in group.additions())
    if rest:
        kept = _fitting(rest, _LARGEST_EXPLANATIONS)
        kept += ["The other findings are in `latest.json`."] if len(kept) < len(rest) else []
        more = len(groups) - _MOST_OPEN_CAUSES
        yield _folded("More findings" + (f", and {more} more causes" if more > 0 else ""), "\n\n".join(kept))


def _found_in(case: Comparison, findings: Sequence[ReportedFinding], remarks: str = "") -> str:
    title = "Compiled figures, not timings, of" if case.compiled else "What was found in"
    lines = _fitting([f"- {sentence(each.text)}" for each in findings], _LARGEST_EXPLANATIONS // 3)
    return "\n\n".join(filter(None, [f"{title} {code(case.name)}:", "\n".join(lines), remarks]))


def _remarks(group: CauseGroup) -> str:
    remarks = without_findings(group.lead), group.lead.unexamined, group.remark()
    return " ".join(sentence(each) for each in remarks if each)


def _commands(report: Report, cases: Sequence[Comparison], groups: Sequence[CauseGroup]) -> list[str]:
    """Those of the first causes. The job's log and `latest.json` have the others."""
    followers = {id(case) for each in groups for case in each.others}
    leads = [each.lead for each in groups[:_MOST_OPEN_CAUSES]]
    failing = [case for case in cases if report.fails(case)]
    first = [case for case in failing if id(case) not in followers][:_MOST_OPEN_CAUSES]
    sections = {
        "To reproduce:": [case.reproduce for case in first],
        "To look further:": [case.to_explain for case in leads if not case.to_bisect],
        "To find the commit that did it, and look further:": [case.to_bisect for case in leads],
    }
    blocks = []
    for title, commands in sections.items():
        if lines := _portable(commands):
            blocks.append(f"{title}\n\n{fenced(lines, 'sh')}")
    if any(PLACEHOLDER in each for each in blocks):
        blocks.append(
            "Set `BASE_PYTHON` and `HEAD_PYTHON` to the interpreters of the two environments first."
        )
    others = _portable([case.reproduce for case in failing if not any(case is each for each in first)])
    if others := _fitting(others, _LARGEST_COMMANDS):
        blocks.append(_folded(f"To reproduce {len(others)} more", fenced(others, "sh")))
    return blocks


def _portable(commands: Sequence[str | None]) -> list[str]:
    return [printable(portable(each)) for each in commands if each and len(each) <= _LONGEST_COMMAND]


def _fitting(texts: Sequence[str], most_bytes: int) -> list[str]:
    sizes = accumulate(len(each.encode()) + 2 for each in texts)
    return [text for text, size in zip(texts, sizes, strict=True) if size <= most_bytes]


def _folded(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{content}\n\n</details>"


def _opening(report: Report) -> Iterator[str]:
    yield f"**{report.headline()}**"
    where = f" on {code(report.machine)}" if report.machine else ""
    shard = f", shard {code(report.shard)}" if report.shard else ""
    yield f"Compared {code(report.commits())}{where}{shard}. {report.sensitivity() or ''}".strip()
    yield from filter(None, [report.differing_packages(code), report.no_common_case()])
    yield from filter(None, [report.identical_cases(), report.passed_probes()])
    if report.problem:
        yield f"Stopped: {code(report.problem)}"
    if report.log:
        yield fenced(report.log[-_LONGEST_LOG:].splitlines(), "text")
    if report.notes:
        yield "\n".join(f"- Note: {code(portable(note))}" for note in report.notes[:_MOST_NOTES])
    loaded = report.sources.items()
    sources = [
        f"- {role} loaded {code(without_local_folders(each))}"
        for role, places in loaded
        for each in places[:3]
    ]
    if sources:
        yield _folded("Sources", "\n".join(sources))


def _how_to_accept(report: Report) -> list[str]:
    lines = [line for line in report.lines_to_accept() if len(line) <= _LONGEST_COMMAND]
    if not lines:
        return []
    opening = "If this is intended, add to the message of one of the change's commits:"
    blocks = [opening, fenced(lines[:_MOST_ACCEPTING_LINES], "text")]
    if len(lines) > _MOST_ACCEPTING_LINES:
        blocks.append("The job's log has the lines for the other cases.")
    return blocks


def _fold_of(case: Comparison) -> str:
    """The title of the fold that its row would be in. Those of `_FOLDED` are never open."""
    needs_a_look = case.accepted or case.departure or case.blocks_pass or case.changed_memory
    return case.verdict if case.verdict in _FOLDED and not needs_a_look else f"more {verdict_of(case)}"


def _row(case: Comparison) -> str:
    remarks = [case.reason, case.accepted_by, case.departure, *clock_changes(case), *memory_changes(case)]
    cells = [verdict_of(case), code(case.name), *figures(case), " ".join(map(code, filter(None, remarks)))]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _table(rows: Sequence[str]) -> str:
    return "\n".join([_HEADER, *rows])


def save_latest(report: Report, root: Path = Path()) -> None:
    save_report_json(root / REPORTS_FOLDER / "latest.json", report)
    save_markdown(root / REPORTS_FOLDER / "latest.md", report)


def save_markdown(path: Path, report: Report) -> None:
    write_atomically(path, report_as_markdown(report).encode())
