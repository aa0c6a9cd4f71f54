"""The causes of a history's regressions in words, for the terminal, a job's summary, a file and the site."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from kernelwatch.formatting.markdown import code
from kernelwatch.formatting.terminal import printable
from kernelwatch.history.regressions.branch import BranchHistory, Commit
from kernelwatch.history.regressions.causes import Cause, Harm
from kernelwatch.history.regressions.undecided import undecided_in

REGRESSIONS_FORMAT = 1
_MOST_NAMED, _MOST_UNDECIDED_NAMED = 3, 20
_MOST_SUSPECTS_LISTED = 12
_MOST_CHANGES_NAMED = 8
_MOST_CAUSES_IN_MARKDOWN = 50  # a job's summary holds 1 MiB


@dataclass(frozen=True)
class DescribedCause:
    branch: BranchHistory
    cause: Cause

    @property
    def commits(self) -> list[Commit]:
        return [self.branch.commits[at] for at in self.cause.suspects]

    @property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(harm.case for harm in self.cause.harms))

    @property
    def machines(self) -> list[str]:
        return sorted({harm.regression.after.machine for harm in self.cause.harms})

    @property
    def kernels(self) -> str:
        """Those of which `change` is true."""
        return _some(kernel for kernel, change in self._changes() if change == self.change)

    @property
    def other_changes(self) -> list[str]:
        return [f"{kernel}: {change}" for kernel, change in self._changes() if change != self.change]

    @property
    def change(self) -> str:
        return self.change_of(self.cause.harms[0])

    @property
    def when(self) -> str:
        """The words that lead up to the list of commits."""
        count = len(self.commits)
        if self.cause.kind == "creep":
            return f"over these {count} commits, none of them over the threshold"
        if self.cause.kind == "environment":
            return "after an update of the environment, first seen at"
        return "at" if count == 1 else f"at one of these {count} commits"

    @property
    def command(self) -> str:
        """What to run next: it finds the commit or, where that is known, explains the change."""
        first, last = self.cause.suspects[0], self.commits[-1].hash[:10]
        chosen = ["--bench", f"^{re.escape(self.cases[0])}$"]
        if not first or self.cause.kind == "environment":
            return shlex.join(["asv", "run", f"{last}^!", *chosen])
        good = self.branch.commits[first - 1].hash[:10]
        if len(self.commits) > 1 and self.cause.kind != "creep":
            return shlex.join(["asv", "find", f"{good}..{last}", *chosen])
        return shlex.join(
            ["kernelwatch", "compare" if self.cause.kind == "not running" else "explain", good, last, *chosen]
        )

    def change_of(self, harm: Harm) -> str:
        regression = harm.regression
        if regression.kind not in ("slower", "creep", "environment"):
            return "wrong answer" if regression.kind == "wrong" else regression.kind
        word = "slower" if self.branch.cases[self.branch.keys[harm.case]].unit == "seconds" else "larger"
        if not (ratio := regression.ratio):
            return word
        return f"{ratio:.1f}x {word}" if ratio >= 2 else f"{ratio - 1:.{int(ratio < 1.03)}%} {word}"

    def _changes(self) -> list[tuple[str, str]]:
        """Each kernel, with the change that describes it best, for each way in which it got worse."""
        best: dict[tuple[str, str], str] = {}
        for harm in self.cause.harms:
            kind = "slower" if harm.regression.kind == "creep" else harm.regression.kind
            best.setdefault((harm.kernel, kind), self.change_of(harm))
        return [(kernel, change) for (kernel, _), change in best.items()]

    def as_entry(self) -> dict[str, Any]:
        worst = self.cause.harms[0].regression
        return {
            "kind": self.cause.kind,
            "commits": [each.hash for each in self.commits],
            "cases": self.cases,
            "machines": self.machines,
            "branch": self.branch.name,
            "ratio": worst.ratio,
            "reason": worst.reason,
            "command": self.command,
            "format": REGRESSIONS_FORMAT,
        }


class Doubt(NamedTuple):
    """The cases that are undecided at one commit, for one reason."""

    commit: Commit
    reason: str
    cases: list[str]  # each with its figure, if it has one
    machines: list[str]
    command: str


def doubts_in(branches: Iterable[BranchHistory]) -> list[Doubt]:
    doubts: dict[tuple[str, str], Doubt] = {}
    for branch in branches:
        groups = defaultdict(list)
        for each in undecided_in(branch):
            groups[each.position, each.reason].append(each)
        for (position, reason), group in groups.items():
            commit = branch.commits[position]
            cases = {
                each.case: f"{each.case} ({each.figure})" if each.figure else each.case for each in group
            }
            command = ["asv", "run", f"{commit.hash[:10]}^!"]
            if group[0].figure:  # it was measured, and the gate takes more evidence
                command = ["kernelwatch", "compare", f"{commit.hash[:10]}^", commit.hash[:10]]
            if len(cases) == 1:
                command += ["--bench", f"^{re.escape(group[0].case)}$"]
            machines = sorted({each.machine for each in group})
            doubts.setdefault(
                (commit.hash, reason), Doubt(commit, reason, [*cases.values()], machines, shlex.join(command))
            )
    return list(doubts.values())


def open_causes(branches: Iterable[BranchHistory]) -> list[DescribedCause]:
    """The open causes of all branches. One that harms the same cases on several is listed once."""
    causes: dict[tuple[object, ...], DescribedCause] = {}
    for branch in branches:
        for each in (DescribedCause(branch, cause) for cause in branch.causes if not cause.closed_by):
            causes.setdefault(
                (each.cause.kind, *(commit.hash for commit in each.commits), *sorted(each.cases)), each
            )
    return list(causes.values())


def cause_as_text(cause: DescribedCause, names_branch: bool) -> Iterator[str]:
    lone = f" {_named(cause.commits[0])}" if len(cause.commits) == 1 else ":"
    yield f"{cause.kernels}: {cause.change} {cause.when}{lone}"
    yield from (f"    {line}" for line in _suspects(cause) if len(cause.commits) > 1)
    if others := cause.other_changes:
        yield f"  also:     {_some(others, _MOST_CHANGES_NAMED)}"
    yield f"  cases:    {_some(cause.cases)}"
    yield f"  machines: {_some(cause.machines)}"
    if names_branch:
        yield f"  branch:   {cause.branch.name}"
    if reason := cause.cause.harms[0].regression.reason:
        yield f"  reason:   {reason}"
    yield f"  next:     {cause.command}"


def doubt_as_text(doubt: Doubt) -> Iterator[str]:
    yield f"Undecided at {_named(doubt.commit)}"
    yield f"  cases:    {_some(doubt.cases, _MOST_UNDECIDED_NAMED)}"
    yield f"  machines: {_some(doubt.machines)}"
    yield f"  reason:   {doubt.reason}"
    yield f"  next:     {doubt.command}"


def regressions_as_text(
    causes: Sequence[DescribedCause], doubts: Sequence[Doubt], branches: Sequence[BranchHistory]
) -> Iterator[str]:
    for each in causes:
        yield from (*cause_as_text(each, len(branches) > 1), "")
    for doubt in doubts:
        yield from (*doubt_as_text(doubt), "")
    yield from (f"Damaged: {each}" for each in branches[0].history.damaged)
    yield _headline(causes, doubts, branches)


def regressions_as_markdown(
    causes: Sequence[DescribedCause], doubts: Sequence[Doubt], branches: Sequence[BranchHistory]
) -> str:
    lines = [f"### {_headline(causes, doubts, branches)}"]
    for each in causes[:_MOST_CAUSES_IN_MARKDOWN]:
        lone = f" {code(_named(each.commits[0]))}" if len(each.commits) == 1 else ":"
        lines += ["", f"{code(each.kernels)}: **{each.change}** {each.when}{lone}", ""]
        lines += [f"- {code(line)}" for line in _suspects(each) if len(each.commits) > 1]
        if others := each.other_changes:
            lines.append(f"- Also: {_some(map(code, others), _MOST_CHANGES_NAMED)}")
        lines.append(f"- Cases: {_some(map(code, each.cases))}, on {_some(map(code, each.machines))}")
        if reason := each.cause.harms[0].regression.reason:
            lines.append(f"- Reason: {code(reason)}")
        lines += ["- Next:", "", f"      {printable(each.command)}"]
    if len(causes) > _MOST_CAUSES_IN_MARKDOWN:
        lines += ["", f"The site lists {len(causes) - _MOST_CAUSES_IN_MARKDOWN} more."]
    for doubt in doubts[:_MOST_CAUSES_IN_MARKDOWN]:
        cases = _some(map(code, doubt.cases), _MOST_UNDECIDED_NAMED)
        lines += ["", f"**Undecided** at {code(_named(doubt.commit))}", ""]
        lines += [f"- Cases: {cases}, on {_some(map(code, doubt.machines))}", f"- Reason: {doubt.reason}"]
        lines += ["- Next:", "", f"      {printable(doubt.command)}"]
    for damage in branches[0].history.damaged[:_MOST_CAUSES_IN_MARKDOWN]:
        lines += ["", f"**Damaged:** {code(damage)}"]
    return "\n".join(lines) + "\n"


def _headline(
    causes: Sequence[DescribedCause], doubts: Sequence[Doubt], branches: Sequence[BranchHistory]
) -> str:
    watched = {name for branch in branches for name in branch.keys}
    scope, open_points = _counted(len(watched), "case"), []
    if undecided := sum(len(each.cases) for each in doubts):
        open_points.append(f"{_counted(undecided, 'case')} undecided")
    if damaged := branches[0].history.damaged:
        open_points.append(f"{_counted(len(damaged), 'file')} damaged")
    if not causes:
        return f"No verdict: {', '.join(open_points)}." if open_points else f"No open regressions in {scope}."
    harmed = len({name for each in causes for name in each.cases})
    return (
        "; ".join([f"{_counted(len(causes), 'open regression')}, in {harmed} of {scope}", *open_points]) + "."
    )


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def _suspects(cause: DescribedCause) -> list[str]:
    more = len(cause.commits) - _MOST_SUSPECTS_LISTED
    listed = list(map(_named, cause.commits[:_MOST_SUSPECTS_LISTED]))
    return [*listed, f"and {more} more"] if more > 0 else listed


def _named(commit: Commit) -> str:
    return f"{commit.hash[:8]} {commit.subject}".rstrip()


def _some(names: Iterable[str], most: int = _MOST_NAMED) -> str:
    listed = list(names)
    return "; ".join(listed[:most]) + (f" and {len(listed) - most} more" if listed[most:] else "")
