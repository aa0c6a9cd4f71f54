"""The one comment on a pull request.

This runs with a token that can write, on a report that a fork's code may have made. So the pull request is
found from GitHub's own record of the run, and the text is rendered here, from the report's checked data.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.formatting.markdown import code
from kernelwatch.gate.report.markdown import report_as_markdown
from kernelwatch.github.api import Api
from kernelwatch.github.context import Runners
from kernelwatch.github.finished_run import approved_commit, report_of

MARKER = "<!-- kernelwatch: gate -->"
_AUTHOR = "github-actions[bot]"  # anyone can type the marker


def comment_on(api: Api, run: Any, report_path: Path, runners: Runners, label: str | None) -> Iterator[str]:
    """Adds or updates the comment, and yields lines for the log. `run` is the `workflow_run` of the event."""
    commit, requests = _pull_requests(api, run)
    if not requests:
        yield f"No open pull request is at {commit[:10]}, so there is nothing to comment on."
    verdict = _verdict(run, commit, report_path, runners)
    for request in requests:
        comments = f"issues/{request['number']}/comments"
        earlier, body = _our_comment(api, comments), f"{MARKER}\n\n{verdict}"
        if label and not (approved_commit(run) or report_path.exists() or _has_label(request, label)):
            if not earlier:
                yield f"Pull request {request['number']} lacks the label, so it gets no comment."
                continue
            body = f"{MARKER}\n\n**Not measured.** {commit[:10]} lacks the label {code(label)}."
        if earlier:
            api.call("PATCH", f"issues/comments/{earlier['id']}", json={"body": body})
        else:
            api.call("POST", comments, json={"body": body}, find_result=partial(_our_comment, api, comments))
        yield f"{'Updated' if earlier else 'Added'} the comment on pull request {request['number']}."


def _verdict(run: Any, commit: str, report_path: Path, runners: Runners) -> str:
    is_fork = (run["head_repository"] or {}).get("id") != run["repository"]["id"]
    approval = (
        f"A maintainer who has read it can run: `gh workflow run kernelwatch-gate.yml -f commit={commit}`"
    )
    if is_fork and not runners.hosted:
        return f"**Not measured**, as this is a fork. {approval}"
    blocks = [report_as_markdown(report_of(report_path, commit)).strip()]
    if is_fork and runners.gpu:
        blocks.append(f"The GPU runner was left out, as this is a fork. {approval}")
    return "\n\n".join([*blocks, f"[The run, with the full report]({run['html_url']})"])


def _has_label(request: Any, label: str) -> bool:
    return any(
        each["name"].casefold() == label.casefold() for each in request["labels"]
    )  # as GitHub compares


def _pull_requests(api: Api, run: Any) -> tuple[str, list[Any]]:
    """The compared commit, and the open pull requests at it. The run's own list is empty for a fork."""
    if approved := approved_commit(run):
        commit, requests = approved, api.every("pulls", state="open")
    elif source := run["head_repository"]:
        commit = run["head_sha"]
        requests = api.every("pulls", state="open", head=f"{source['owner']['login']}:{run['head_branch']}")
    else:
        return run["head_sha"], []
    return commit, [request for request in requests if request["head"]["sha"] == commit]


def _our_comment(api: Api, comments: str) -> Any:
    return next(filter(_is_ours, api.every(comments)), None)


def _is_ours(comment: Any) -> bool:
    return (comment["user"] or {}).get("login") == _AUTHOR and (comment.get("body") or "").startswith(MARKER)
