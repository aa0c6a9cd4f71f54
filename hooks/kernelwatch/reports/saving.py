"""The report as files."""

from dataclasses import asdict, fields
from pathlib import Path

from kernelwatch.files import write_atomically, write_csv, write_json
from kernelwatch.gate.verdicts import Comparison
from kernelwatch.reports import markdown
from kernelwatch.reports.report import Report

FORMAT = 1
FOLDER = Path(".asv/reports")  # beside asv.conf.json


def save_latest(report: Report, root: Path = Path()) -> None:
    save_json(root / FOLDER / "latest.json", report)
    save_markdown(root / FOLDER / "latest.md", report)


def save_json(path: Path, report: Report) -> None:
    details = {key: value for key, value in vars(report).items() if key not in ("problem_code", "cases")}
    summary = {"headline": report.headline(), "detectable": report.detectable}
    cases = [asdict(case) for case in report.worst_first()]
    write_json(
        path, {"format": FORMAT, "exit_code": int(report.exit_code), **summary, **details, "cases": cases}
    )


def save_markdown(path: Path, report: Report) -> None:
    write_atomically(path, markdown.render(report).encode())


def save_csv(path: Path, report: Report) -> None:
    columns = [field.name for field in fields(Comparison)]
    write_csv(
        path, [*columns, "format"], [asdict(case) | {"format": FORMAT} for case in report.worst_first()]
    )
