"""The report for a pull request."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from kernelwatch.formatting.markdown import code, fenced, sentence
from kernelwatch.formatting.terminal import printable
from kernelwatch.gate.report.cells import NO_CAUSE, TITLES, clock_changes, figures, memory_changes, verdict_of
from kernelwatch.gate.report.files import save_report_json
from kernelwatch.gate.report.summary import Report
from kernelwatch.system.files import write_atomically
from kernelwatch.verdicts.comparison import Comparison

REPORTS_FOLDER = Path(".asv/reports")  # beside asv.conf.json
FLAME_GRAPH = REPORTS_FOLDER / "flame-graphs.html"

# GitHub refuses a comment of more than 65,536 characters. The rest is room for the headings below.
_LARGEST_BYTES = 60_000
_LONGEST_COMMAND = 2000
_LONGEST_LOG = 3000
_MOST_NOTES = 10
_LARGEST_EXPLANATIONS = 15_000
_MOST_ACCEPTING_LINES = 4
_COLUMNS = ("verdict", "case", *TITLES, "reason")
_HEADER = f"| {' | '.join(_COLUMNS)} |\n|---|---|{'--:|' * len(TITLES)}---|"
_FOLDED = ("skipped", "unchanged")


def report_as_markdown(report: Report) -> str:
    blocks = list(_opening(report))
    # Cases are taken worst first until the comment is full.
    how_to_accept = _how_to_accept(report)
    explanations = list(_explanations(report))
    bytes_left = _LARGEST_BYTES - sum(
        len(block.encode()) for block in [*blocks, *explanations, *how_to_accept]
    )
    rows: dict[str | None, list[str]] = {None: []}
    commands: list[str] = []
    cases = [case for case in report.worst_first() if not case.identical]
    cases = [case for case in cases if not (case.compiled and case.verdict in ("unchanged", "new"))]
    for case in cases:
        row, command = _row(case), _command(case) if report.fails(case) else []
        bytes_left -= sum(len(line.encode()) + 1 for line in [row, *command])
        if bytes_left < 0:
            break
        rows.setdefault(case.verdict if _is_folded(case) else None, []).append(row)
        commands += command

    left_out = len(cases) - sum(map(len, rows.values()))
    if shown := rows.pop(None):
        blocks.append(_table(shown))
    blocks += explanations
    if commands:
        blocks.append("To reproduce:\n\n" + fenced(commands, "sh"))
    blocks += how_to_accept
    for verdict, folded in rows.items():
        summary = f"{sum(case.verdict == verdict for case in filter(_is_folded, cases))} {verdict}"
        blocks.append(f"<details><summary>{summary}</summary>\n\n{_table(folded)}\n\n</details>")
    if left_out:
        blocks.append(f"{left_out} more cases, none worse than those above, are in `latest.json`.")
    return "\n\n".join(blocks) + "\n"


def _explanations(report: Report) -> Iterator[str]:
    bytes_left, cases = _LARGEST_EXPLANATIONS, report.with_explanations()
    for at, case in enumerate(cases):
        title = "Compiled figures, not timings, of" if case.compiled else "What was found in"
        lines = [f"- {sentence(each.text)}" for each in case.explanation] or [NO_CAUSE]
        block = "\n".join([f"{title} {code(case.name)}:", "", *lines])
        bytes_left -= len(block.encode())
        if bytes_left < 0:
            yield f"The findings of {len(cases) - at} more cases are in `latest.json`."
            break
        yield block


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
        yield "\n".join(f"- Note: {code(note)}" for note in report.notes[:_MOST_NOTES])
    loaded = report.sources.items()
    sources = [f"- {role} loaded {code(each)}" for role, places in loaded for each in places[:3]]
    if sources:
        yield "<details><summary>Sources</summary>\n\n" + "\n".join(sources) + "\n\n</details>"


def _how_to_accept(report: Report) -> list[str]:
    lines = [line for line in report.lines_to_accept() if len(line) <= _LONGEST_COMMAND]
    if not lines:
        return []
    opening = "If this is intended, add to the message of one of the change's commits:"
    blocks = [opening, fenced(lines[:_MOST_ACCEPTING_LINES], "text")]
    if len(lines) > _MOST_ACCEPTING_LINES:
        blocks.append("The job's log has the lines for the other cases.")
    return blocks


def _is_folded(case: Comparison) -> bool:
    """Whether the row is collapsed. A case that was accepted, not cleared or run by head's class is not."""
    needs_a_look = case.accepted or case.departure or case.blocks_pass or case.changed_memory
    return case.verdict in _FOLDED and not needs_a_look


def _row(case: Comparison) -> str:
    remarks = [case.reason, case.accepted_by, case.departure, *clock_changes(case), *memory_changes(case)]
    cells = [verdict_of(case), code(case.name), *figures(case), " ".join(map(code, filter(None, remarks)))]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _command(case: Comparison) -> list[str]:
    return [printable(case.reproduce)] if case.reproduce and len(case.reproduce) <= _LONGEST_COMMAND else []


def _table(rows: Sequence[str]) -> str:
    return "\n".join([_HEADER, *rows])


def save_latest(report: Report, root: Path = Path()) -> None:
    save_report_json(root / REPORTS_FOLDER / "latest.json", report)
    save_markdown(root / REPORTS_FOLDER / "latest.md", report)


def save_markdown(path: Path, report: Report) -> None:
    write_atomically(path, report_as_markdown(report).encode())
