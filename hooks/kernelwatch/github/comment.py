"""The one comment on a pull request.

This runs with a token that can write, on a report that a fork's code may have made. So the pull request is
found from GitHub's own record of the run, and the text is rendered here, from the report's checked data.
"""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.gate.report.files import read_report
from kernelwatch.gate.report.markdown import report_as_markdown
from kernelwatch.gate.report.summary import Report
from kernelwatch.github.api import Api
from kernelwatch.github.matrix import FULL_HASH
from kernelwatch.model.errors import BadInputError

MARKER = "<!-- kernelwatch: gate -->"
_AUTHOR = "github-actions[bot]"  # anyone can type the marker


def comment_on(api: Api, run: Any, report_path: Path, has_gpu: bool) -> Iterator[str]:
    """Adds or updates the comment, and yields lines for the log. `run` is the `workflow_run` of the event."""
    commit, requests = _pull_requests(api, run)
    if not requests:
        yield f"No open pull request is at {commit[:10]}, so there is nothing to comment on."
    blocks = [MARKER, report_as_markdown(_report_of(report_path, commit)).strip()]
    is_fork = (run["head_repository"] or {}).get("id") != run["repository"]["id"]
    if has_gpu and is_fork:
        blocks.append(
            "The GPU runner was left out, as this is a fork. A maintainer who has read it can run: "
            f"`gh workflow run kernelwatch-gate.yml -f commit={commit}`"
        )
    body = "\n\n".join([*blocks, f"[The run, with the full report]({run['html_url']})"])
    for request in requests:
        comments = f"issues/{request['number']}/comments"
        if earlier := _our_comment(api, comments):
            api.call("PATCH", f"issues/comments/{earlier['id']}", json={"body": body})
        else:
            api.call("POST", comments, json={"body": body}, find_result=partial(_our_comment, api, comments))
        yield f"{'Updated' if earlier else 'Added'} the comment on pull request {request['number']}."


def _pull_requests(api: Api, run: Any) -> tuple[str, list[Any]]:
    """The compared commit, and the open pull requests at it. The run's own list is empty for a fork."""
    if run["event"] == "workflow_dispatch":
        # The title comes from the maintainer's input, which the event does not carry otherwise.
        approved = re.search(FULL_HASH, run["display_title"])
        if not approved:
            raise BadInputError(f"the run's title names no commit: {run['display_title']!r}")
        commit, requests = approved[0], api.every("pulls", state="open")
    elif source := run["head_repository"]:
        commit = run["head_sha"]
        requests = api.every("pulls", state="open", head=f"{source['owner']['login']}:{run['head_branch']}")
    else:
        return run["head_sha"], []
    return commit, [request for request in requests if request["head"]["sha"] == commit]


def _report_of(path: Path, commit: str) -> Report:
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


def _our_comment(api: Api, comments: str) -> Any:
    return next(filter(_is_ours, api.every(comments)), None)


def _is_ours(comment: Any) -> bool:
    return (comment["user"] or {}).get("login") == _AUTHOR and (comment.get("body") or "").startswith(MARKER)
