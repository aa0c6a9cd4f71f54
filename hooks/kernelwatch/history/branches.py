"""The stored history along each of the configured branches, with the thresholds that apply there."""

import gc
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from kernelwatch.builds.asv_services import Repository
from kernelwatch.builds.commits import commit_messages, resolve_commit
from kernelwatch.builds.workspace import Workspace
from kernelwatch.formatting.terminal import printable
from kernelwatch.gate import acceptance
from kernelwatch.history.publishable import PublishableResults
from kernelwatch.history.regressions.branch import Alarm, BranchHistory, Commit
from kernelwatch.history.regressions.unpaired import Detector
from kernelwatch.history.series import CaseKey, History
from kernelwatch.model.cases import asv_name_of
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000
_Value = TypeVar("_Value")


def read_results(workspace: Workspace, commits: Collection[str] | None = None) -> PublishableResults:
    """The results of these commits, or of all."""
    known = workspace.repository.all_commits()
    # Reading makes millions of long-lived objects, which the garbage collector would scan again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    inputs = PublishableResults(Path(workspace.config.results_dir), known, commits)
    for warning in inputs.warnings:
        workspace.log.warning(printable(warning))
    return inputs


def branches_of(workspace: Workspace, history: History, detector: Detector) -> list[BranchHistory]:
    repository, branches = workspace.repository, []
    for name in dict.fromkeys(_local_name(repository, each) for each in workspace.config.branches):
        commits = _commits_of(repository, name)
        branches.append(BranchHistory(history, name, commits, detector, _Alarms(workspace, name, commits)))
    return branches


def _local_name(repository: Repository, branch: str | None) -> str:
    """The branch's name, or `origin/NAME`, since a fresh clone has only one local branch."""
    name = repository.branch_name(branch)
    for candidate in (name, f"origin/{name}"):
        with suppress(BadInputError):
            resolve_commit(repository, candidate)
            return candidate
    raise BadInputError(f'this clone has no branch {name!r}; see "branches" in asv.conf.json')


def _commits_of(repository: Repository, branch: str) -> list[Commit]:
    """The branch's commits, oldest first, each with its acceptances and those of the commits it merged."""
    if not (root := repository.git_folder):
        return [Commit(each, None, "") for each in reversed(repository.commits_of(branch))]

    def log(*options: str) -> list[str]:
        return git(root, "log", "--no-show-signature", "-z", *options, branch, "--").split("\0")[:-1]

    messages = commit_messages(repository, "-i", f"--grep={acceptance.KEY}", branch)
    accepts = {commit: acceptance.in_messages([(commit, text)])[0] for commit, text in messages}
    parents = {commit: rest for commit, *rest in map(str.split, log("--format=%H %P") if accepts else ())}
    commits = []
    for entry in log("--first-parent", "--reverse", "--format=%H %at %s"):
        name, date, subject = entry.split(" ", 2)
        merged = [name]
        for commit in merged:  # the loop appends to this list
            merged += [each for each in parents.pop(commit, ()) if each in parents]
        accepted = [each for commit in dict.fromkeys(merged) for each in accepts.get(commit, ())]
        commits.append(Commit(name, int(date or 0), subject, accepted))
    return commits


class _Alarms:
    """Gives each case's `Alarm` from asv's `regressions_*` settings, or else the gate's threshold."""

    def __init__(self, workspace: Workspace, branch: str, commits: Sequence[Commit]) -> None:
        self._workspace, self._branch, self._commits = workspace, branch, commits
        self._position_of = cache(self._find_position)

    def __call__(self, key: CaseKey, name: str) -> Alarm | None:
        asv_name, config = asv_name_of(*key), self._workspace.config

        def matching(setting: Mapping[str, _Value]) -> list[_Value]:
            return [value for each, value in setting.items() if re.match(each, f"{asv_name}@{self._branch}")]

        starts = matching(config.regressions_first_commits)
        if None in starts:
            return None
        of_the_gate = self._workspace.settings.threshold_for([name, asv_name])
        threshold = max(map(float, matching(config.regressions_thresholds)), default=of_the_gate)
        return Alarm(threshold, max(map(self._position_of, starts), default=0))

    def _find_position(self, name: str) -> int:
        with suppress(BadInputError, ValueError):  # `asv publish` warns of it
            return [each.hash for each in self._commits].index(
                resolve_commit(self._workspace.repository, name)
            )
        return 0
