"""What a finished run of the gate says. Its report may be a fork's work; its title and event are GitHub's."""

import re
from pathlib import Path
from typing import Any

from kernelwatch.gate.report.files import read_report
from kernelwatch.gate.report.summary import Report
from kernelwatch.github.matrix import FULL_HASH
from kernelwatch.model.errors import BadInputError


def approved_commit(run: Any) -> str | None:
    """The commit that a maintainer started this run for. None if an event started it."""
    if run["event"] != "workflow_dispatch":
        return None
    # The title comes from the maintainer's input, which the event does not carry otherwise.
    if approved := re.search(FULL_HASH, run["display_title"]):
        return approved[0]
    raise BadInputError(f"the run's title names no commit: {run['display_title']!r}")


def report_of(path: Path, commit: str) -> Report:
    """The report, or one that names the problem, so that an earlier commit's verdict is always replaced."""
    if not path.exists():
        return Report("", commit, problem="the run left no report")
    try:
        report = read_report(path)
    except BadInputError as error:
        return Report("", commit, problem=str(error).replace(str(path), "the report"))
    if report.cases and report.head != commit:
        return Report("", commit, problem="the report is of another commit")
    return report
