"""The stored history along each of the configured branches, judged by asv's settings and by ours."""

import gc
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log

from kernelwatch.asv_plugin import commits, session
from kernelwatch.formatting.terminal import printable
from kernelwatch.gate import acceptance
from kernelwatch.history.publishable import Inputs
from kernelwatch.history.regressions.branch import Alarm, BranchHistory, Commit
from kernelwatch.history.regressions.plain import Detector
from kernelwatch.history.series import CaseKey, History
from kernelwatch.model.cases import asv_name_of
from kernelwatch.model.errors import BadInputError
from kernelwatch.system.git import git

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


def read_inputs(conf: Any, repo: Any, range_spec: str | list[str] | None = None) -> Inputs:
    wanted = set(repo.get_hashes_from_range(range_spec) if isinstance(range_spec, str) else range_spec or ())
    known = repo.get_revisions(_Everything())
    # Millions of objects that all stay. The collector would search them again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    inputs = Inputs(Path(conf.results_dir), known, None if range_spec is None else wanted)
    for warning in inputs.warnings:
        log.warning(printable(warning))
    return inputs


def branches_of(conf: Any, repo: Any, history: History, detector: Detector) -> list[BranchHistory]:
    lines = {name: _commits_of(repo, name) for name in (_present(repo, each) for each in conf.branches)}
    return [
        BranchHistory(history, name, line, detector, _Alarms(conf, repo, name, line))
        for name, line in lines.items()
    ]


class _Everything:
    def __contains__(self, commit: str) -> bool:
        return True


def _present(repo: Any, branch: str | None) -> str:
    """A fresh clone has all but one of its branches only under the remote's name."""
    name = repo.get_branch_name(branch)
    for candidate in (name, f"origin/{name}"):
        with suppress(BadInputError):
            commits.resolve(repo, candidate)
            return str(candidate)
    raise BadInputError(f'this clone has no branch {name!r}; see "branches" in asv.conf.json')


def _commits_of(repo: Any, branch: str) -> list[Commit]:
    if repo.dvcs != "git":
        return [Commit(each, None, "") for each in reversed(repo.get_branch_commits(branch))]

    def listed(*options: str) -> list[str]:
        return git(repo._path, "log", "--no-show-signature", "-z", *options, branch, "--").split("\0")[:-1]

    accepting = (each.partition("\n") for each in listed("-i", f"--grep={acceptance.KEY}", "--format=%H%n%B"))
    accepts = {commit: acceptance.in_messages([(commit, text)])[0] for commit, _, text in accepting}
    parents = {commit: rest for commit, *rest in map(str.split, listed("--format=%H %P") if accepts else ())}
    found = []
    for entry in listed("--first-parent", "--reverse", "--format=%H %at %s"):
        name, date, subject = entry.split(" ", 2)
        brought = [name]  # it, and whatever it merged
        for commit in brought:
            brought += [each for each in parents.pop(commit, ()) if each in parents]
        own = [each for commit in dict.fromkeys(brought) for each in accepts.get(commit, ())]
        found.append(Commit(name, int(date or 0), subject, own))
    return found


class _Alarms:
    """asv's settings for regressions hold here too. Where they are silent, the gate's do."""

    def __init__(self, conf: Any, repo: Any, branch: str, line: Sequence[Commit]) -> None:
        self._conf, self._repo, self._branch, self._line = conf, repo, branch, line
        self._settings = session.current().settings
        self._position_of = cache(self._find_position)

    def __call__(self, key: CaseKey, name: str) -> Alarm | None:
        asv_name = asv_name_of(*key)

        def matching(setting: Mapping[str, Any]) -> list[Any]:
            return [value for each, value in setting.items() if re.match(each, f"{asv_name}@{self._branch}")]

        starts = matching(self._conf.regressions_first_commits)
        if None in starts:
            return None
        gates = self._settings.threshold_for([name, asv_name])
        threshold = max(map(float, matching(self._conf.regressions_thresholds)), default=gates)
        return Alarm(threshold, max(map(self._position_of, starts), default=0))

    def _find_position(self, name: str) -> int:
        with suppress(BadInputError, ValueError, util.ProcessError):  # `asv publish` warns of it
            return [each.hash for each in self._line].index(commits.resolve(self._repo, name))
        return 0
