"""The status of an approved commit. That run's own checks belong to the branch on which it was started."""

from pathlib import Path
from typing import Any

from kernelwatch.github.api import Api
from kernelwatch.github.finished_run import approved_commit, report_of
from kernelwatch.model.errors import BadInputError, ExitCode

# The name of the gate's check. Where a check and a status share a required name, both must pass.
CONTEXT = "kernelwatch verdict"
_LONGEST_DESCRIPTION = 140  # GitHub refuses a longer one


def set_status(api: Api, run: Any, report_path: Path) -> str:
    """Returns a line for the log. `run` is the `workflow_run` of the event."""
    if not (commit := approved_commit(run)):
        raise BadInputError("only a run that a maintainer started for a commit sets a status")
    report = report_of(report_path, commit)
    state = {ExitCode.OK: "success", ExitCode.WORSE: "failure"}.get(report.exit_code, "error")
    description = report.headline()
    if state == "success" and run["conclusion"] != "success":  # the report may be an earlier attempt's
        state, description = "error", "No verdict: the run did not succeed."
    fields = {"state": state, "context": CONTEXT, "target_url": run["html_url"]}
    api.call("POST", f"statuses/{commit}", json=fields | {"description": description[:_LONGEST_DESCRIPTION]})
    return f"The status of {commit[:10]} is now {state}."
