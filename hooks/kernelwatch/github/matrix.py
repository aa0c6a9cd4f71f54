"""From an event to the jobs of a matrix. All is decided here, once, so that the jobs cannot disagree."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kernelwatch.github.context import Runners
from kernelwatch.history.storage import results_branch
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git

FULL_HASH = "[0-9a-f]{40}"
_MOST_COMMITS = 10  # of one push: a hosted job ends after six hours


@dataclass(frozen=True)
class Job:
    name: str
    gpu: bool
    shard: str
    runner: str
    base: str | None  # with a base the job is the gate, and without one it adds to the history
    commits: list[str]  # newest first
    history: str | None  # the commit of the results branch whose durations balance the shards


def plan(checkout: Path, event_name: str, event: Any, shards: int, runners: Runners) -> list[Job]:
    history, has_gpu = results_branch.fetched_tip(checkout), runners.gpu
    if event_name == "pull_request":
        request = event["pull_request"]
        head = request["head"]["sha"]
        base, commits = _merge_base(checkout, request["base"]["sha"], head), [head]
        # The repository is null once a fork has been deleted.
        has_gpu &= (request["head"]["repo"] or {}).get("id") == event["repository"]["id"]
    elif event_name == "merge_group":
        # Only those who can write may queue a change, so even a fork's goes to the GPU runner.
        base, commits = event["merge_group"]["base_sha"], [event["merge_group"]["head_sha"]]
    elif event_name == "workflow_dispatch":
        head, branch = event["inputs"]["commit"], event["repository"]["default_branch"]
        if not re.fullmatch(FULL_HASH, head):  # a name could move after its code was approved
            raise BadInputError(f"{head!r} is not a full hash; give all 40 digits of the approved commit")
        base, commits = _merge_base(checkout, f"refs/remotes/origin/{branch}", head), [head]
    elif event_name == "push":
        base, commits = None, _new_commits(checkout, event["after"], history)
    else:
        events = "pull_request, merge_group, push or workflow_dispatch"
        raise BadInputError(f"no plan for the event {event_name!r}; use {events}")
    if not (runners.hosted or has_gpu):
        raise BadInputError("a fork's code needs a maintainer's approval: see docs/github.md#forks")
    has_both, kind = runners.hosted and has_gpu, "cpu" if runners.hosted else "gpu"
    runner = "1/2" if has_both else "1/1"
    jobs = [
        Job(f"{kind}-{number}", not runners.hosted, f"{number}/{shards}", runner, base, commits, history)
        for number in range(1, shards + 1)
    ]
    if has_both:
        jobs.append(Job("gpu", True, "1/1", "2/2", base, commits, history))
    return jobs


def _merge_base(checkout: Path, target: str, head: str) -> str:
    if merge_base := git(checkout, "merge-base", target, head, check=False).strip():
        return merge_base
    raise BadInputError(f"{target} and {head} have no merge base here; check out with `fetch-depth: 0`")


def _new_commits(checkout: Path, head: str, history: str | None) -> list[str]:
    """The commits since the last one measured, which makes up for runs that GitHub dropped from its queue.

    A recent commit that lacks a job is measured again whole, since its cases may now fall into other shards.
    """
    measured = results_branch.measured_commits(checkout, history) if history else {}
    line = git(checkout, "rev-list", "--first-parent", head, "--").split()
    count = next((index for index, commit in enumerate(line) if commit[:8] in measured), 0) or 1
    taken = min(count, _MOST_COMMITS)
    new = [line[step * count // taken] for step in range(taken)]
    recent = [commit for commit in line[count:] if commit[:8] in measured][:_MOST_COMMITS]
    partial = [
        each for each in recent if results_branch.lacks_a_job(checkout, str(history), measured[each[:8]])
    ]
    return new + partial
