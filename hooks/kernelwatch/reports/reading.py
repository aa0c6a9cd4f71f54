"""A saved report, read back. It may come from a fork, so nothing in it is taken on trust."""

import math
from pathlib import Path

from pydantic import TypeAdapter

from kernelwatch.documents import read_versioned, reading
from kernelwatch.engine.selection import Shard
from kernelwatch.errors import BadInputError
from kernelwatch.reports.report import Report
from kernelwatch.reports.saving import FORMAT

_LARGEST_BYTES = 50_000_000
_REPORT = TypeAdapter(Report)


def read_report(path: Path) -> Report:
    """The verdict is worked out again from the cases."""
    with reading(path):
        if path.stat().st_size > _LARGEST_BYTES:
            raise BadInputError(f"{path} is larger than a report may be, {_LARGEST_BYTES // 10**6} MB")
        stored = read_versioned(path, "a report of the gate", "format", FORMAT)
        stored.pop("problem_code", None)
        report = _REPORT.validate_python(stored)
    try:
        report.shard, report.runner = (
            text and str(Shard.parse(text)) for text in (report.shard, report.runner)
        )
    except BadInputError as error:
        raise BadInputError(f"{path}: {error}") from None
    report.sources = {role: report.sources.get(role, []) for role in ("base", "head")}
    values = (value for each in (report, *report.cases) for value in vars(each).values())
    if not all(math.isfinite(value) for value in values if isinstance(value, float)):
        raise BadInputError(f"{path} holds a number that is not finite")
    return report
