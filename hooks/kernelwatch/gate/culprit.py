"""`kernelwatch explain --bisect`: which of a change's commits did it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.explain.commits import EditingCommit
from kernelwatch.formatting.numbers import times
from kernelwatch.formatting.sentences import listed
from kernelwatch.gate.bisection import Bisection, bisect
from kernelwatch.gate.find import compare_one_case
from kernelwatch.gate.gate import Rules
from kernelwatch.system.git import git
from kernelwatch.verdicts.comparison import Comparison, ReportedFinding


def culprit_of(
    environment: BuildEnvironment, repository: Path, base: str, head: str, case: Comparison, rules: Rules
) -> ReportedFinding:
    compare = partial(compare_one_case, environment, case.name, Rules(rules.threshold))

    def search(commits: list[str]) -> Bisection:
        if len(commits) == 2 and commits != [base, head]:  # `bisect` would take the whole change for theirs
            return Bisection(commits[0], commits[1:], compare(*commits))
        return bisect(commits, case, compare)

    found = _through_merges(repository, base, head, search)
    labels = [
        git(repository, "log", "-1", "--no-show-signature", "--format=%s", each) for each in found.suspects
    ]
    names = listed([str(EditingCommit(*each)) for each in zip(found.suspects, labels, strict=True)])
    if not found.step or found.step.verdict != case.verdict:
        text = f"Bisection found no single commit that does it. The search ended at {names}."
    elif len(found.suspects) > 1:
        text = f"Bisection narrows it to {names}, since only the last of those could be measured."
    else:
        figure = (
            f"{times(found.step.ratio)}, "
            if case.verdict in ("slower", "faster") and found.step.ratio
            else ""
        )
        text = f"Bisection names {names}: against the commit before it, the case is {figure}{case.verdict}."
    return ReportedFinding("commits", text)


def _through_merges(
    repository: Path, base: str, head: str, search: Callable[[list[str]], Bisection]
) -> Bisection:
    """Searches a line of commits, and then within the branch that a guilty merge brought in."""
    base = git(repository, "merge-base", base, head, check=False).strip() or base
    span = f"{base}..{head}"
    # A commit that lacks some of base would differ from base by that too.
    descendants = set(git(repository, "rev-list", "--ancestry-path", span, "--").split())
    if not descendants:
        return Bisection(base, [head], None)
    line = [head]
    while line[-1] != base:
        line.append(
            next(each for each in _parents(repository, line[-1]) if each in descendants or each == base)
        )
    found = search(line[::-1])
    merged = [each for each in _parents(repository, found.suspects[-1]) if each not in line]
    within = _through_merges(repository, found.good, merged[0], search) if merged else None
    return (
        within
        if within and found.step and within.step and within.step.verdict == found.step.verdict
        else found
    )


def _parents(repository: Path, commit: str) -> list[str]:
    return git(repository, "rev-list", "--parents", "-1", commit, "--").split()[1:]
