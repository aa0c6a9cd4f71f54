"""A saved report, read back. It may come from a fork, so nothing in it is taken on trust."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from pathlib import Path

from pydantic import TypeAdapter

from kernelwatch.gate.report.summary import Report
from kernelwatch.model.cases import axis_columns
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.shards import Shard
from kernelwatch.system.documents import read_versioned, reading
from kernelwatch.system.files import write_csv, write_json
from kernelwatch.verdicts.comparison import BASE_FAILS_TOO, FAILING, Comparison

REPORT_FORMAT = 1

_LARGEST_BYTES = 50_000_000
# So that the first columns of the CSV keep their places.
_LAST: tuple[str, ...] = ("accepted", "accepted_by", "to_accept", "departure", "looks_slower", "identical")
_LAST += ("compiled", "explained", "explanation", "blocks_pass", "changed_memory", "base_fails_too")
_LAST += ("probe", "probes_passed", "cause", "profiled", "unexamined", "to_explain", "to_bisect")
_NESTED = ("axes", "metrics", "clocks")
_DECIDED = ("unchanged", "faster", "fixed", *FAILING)
_REPORT = TypeAdapter(Report)


def read_report(path: Path) -> Report:
    """Reads and validates a saved report. Its verdict is recomputed from the cases."""
    with reading(path):
        if path.stat().st_size > _LARGEST_BYTES:
            raise BadInputError(f"{path} is larger than a report may be, {_LARGEST_BYTES // 10**6} MB")
        stored = read_versioned(path, "a report of the gate", "format", REPORT_FORMAT)
        stored.pop("problem_code", None)
        report = _REPORT.validate_python(stored)
    _derive_missing_keys(report, stored.get("cases", ()))
    try:
        report.shard = report.shard and str(Shard.parse(report.shard))
        report.runner = report.runner and str(Shard.parse(report.runner))
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    report.sources = {role: report.sources.get(role, []) for role in ("base", "head")}
    try:
        json.dumps(asdict(report), allow_nan=False)
    except ValueError:
        raise BadInputError(f"{path} holds a number that is not finite") from None
    return report


def _derive_missing_keys(report: Report, stored_cases: Sequence[Mapping[str, object]]) -> None:
    """Fills in the keys that the format has gained, from what an older report does hold."""
    has_a_verdict = any(case.verdict in _DECIDED or case.accepted for case in report.cases)
    for case, keys in zip(report.cases, stored_cases, strict=True):
        if "blocks_pass" not in keys and not has_a_verdict:
            case.blocks_pass = case.verdict in ("inconclusive", "new")
        if "base_fails_too" not in keys:
            case.base_fails_too = (case.reason or "").endswith(BASE_FAILS_TOO)


def save_report_json(path: Path, report: Report) -> None:
    details = {key: value for key, value in vars(report).items() if key not in ("problem_code", "cases")}
    details["environments"] = report.environments and asdict(report.environments)
    summary = {"headline": report.headline(), "detectable": report.detectable}
    cases = [asdict(case) for case in report.worst_first()]
    write_json(
        path,
        {"format": REPORT_FORMAT, "exit_code": int(report.exit_code), **summary, **details, "cases": cases},
    )


def save_report_csv(path: Path, report: Report) -> None:
    """Writes a row per case, with a column per side for each metric and clock, and one per further axis."""
    first = [each.name for each in fields(Comparison) if each.name not in (*_NESTED, "notes", *_LAST)]
    columns, rows = [*first, "format", "notes", *_LAST], []
    for case in report.worst_first():
        row = {key: vars(case)[key] for key in (*first, *_LAST)}
        row |= {"format": REPORT_FORMAT, "notes": "; ".join(case.notes)}
        row["changed_memory"] = " ".join(case.changed_memory)
        row["probe"] = case.probe and case.probe.text
        row["explanation"] = " ".join(each.text for each in case.explanation)
        for name, each in case.metrics.items():
            row |= {f"base_{name}": each.base, f"head_{name}": each.head}
        for name, clock in case.clocks.items():
            row |= {f"base_{name}_time": clock.base, f"head_{name}_time": clock.head}
        rows.append(row | axis_columns(case.axes, row))
    write_csv(path, columns, rows)
