"""`asv find`: the commit of a range that made a case worse, or better."""

import re
from collections.abc import Iterator, Sequence
from functools import partial

from kernelwatch.builds.asv_services import CommandError, Repository
from kernelwatch.builds.commits import resolve_commit
from kernelwatch.builds.environment import BuildEnvironment
from kernelwatch.builds.workspace import Workspace
from kernelwatch.formatting.terminal import show
from kernelwatch.gate.bisection import Bisection, bisect
from kernelwatch.gate.commit_pair import open_pair
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.report.cells import figures
from kernelwatch.gate.report.summary import Report
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import EVERYTHING
from kernelwatch.model.errors import BadInputError, NotComparableError
from kernelwatch.verdicts.comparison import FAILING, Comparison

_DECIDED = ("unchanged", "faster", "slower")


def commits_to_search(workspace: Workspace, span: str) -> list[str]:
    """The range's commits, oldest first, preceded by the first one's parent, so that it can be blamed too."""
    try:
        commits = workspace.repository.commits_in(span)[::-1]
    except CommandError:
        raise BadInputError(f"unknown range {span!r}; write it as FROM..TO") from None
    try:
        return [resolve_commit(workspace.repository, f"{commits[0]}^"), *commits] if commits else []
    except BadInputError:
        workspace.log.info("The range starts at the first commit, which serves as the baseline")
        return commits


def find_commit(environment: BuildEnvironment, commits: Sequence[str], bench: str, is_inverted: bool) -> bool:
    """Prints the search and its outcome. Returns whether the two ends of the range could be compared."""
    workspace, log = environment.workspace, environment.workspace.log

    try:
        selection = Selection(patterns=[bench], preset=workspace.settings.preset)
        cases = _compare(environment, commits[0], commits[-1], selection, Rules())
    except NotComparableError as error:
        show([*(error.log or "").splitlines(), f"{error}; choose a range whose ends can be measured."])
        return False
    if not cases:
        log.error(f"{bench!r} benchmark not found")
        return False
    overall = Report(commits[0], commits[-1], cases=cases)
    wanted = ("faster",) if is_inverted else FAILING
    # A case that fails at both ends did not break in between.
    between = (case for case in overall.worst_first() if not case.base_fails_too)
    changed = [case for case in between if case.verdict in wanted]
    if not changed and not any(case.verdict in _DECIDED for case in overall.cases):
        show([f"{case.name}: {_summary(case)}" for case in overall.cases])
        show(["The two ends of the range could not be compared, so no commit can be named."])
        return False
    if not changed:
        show([f"No commit is to blame. From first to last: {overall.headline().partition(': ')[2]}"])
        show(filter(None, [overall.sensitivity()]))
        return True

    worst = changed[0]
    show([f"Tracing {worst.name}: {_summary(worst)}"])
    step = partial(compare_one_case, environment, worst.name, Rules())
    show(_conclusion(workspace.repository, worst, bisect(commits, worst, step)))
    return True


def compare_one_case(
    environment: BuildEnvironment, name: str, rules: Rules, base: str, head: str
) -> Comparison | None:
    """One step of a bisection. None means that a commit does not build, or lacks the case."""
    selection = Selection(patterns=[f"^{re.escape(name)}$"], preset=EVERYTHING)
    try:
        cases = _compare(environment, base, head, selection, rules)
    except NotComparableError as error:
        environment.workspace.log.warning(f"Passed over: {error}")
        return None
    traced = next((case for case in cases if case.name == name), None)
    if traced:
        show([f"  {_summary(traced)}"])
    return traced


def _compare(
    environment: BuildEnvironment, base: str, head: str, selection: Selection, rules: Rules
) -> list[Comparison]:
    environment.workspace.log.info(f"Comparing {base[:8]} with {head[:8]}")
    with open_pair(environment, base, head) as pair:
        return Gate(pair.suites, pair.suites.cases(selection), rules).run()


def _summary(case: Comparison) -> str:
    _, _, ratio, interval, _ = figures(case)
    return ", ".join(filter(None, [case.verdict, ratio and f"{ratio} ({interval})", case.reason]))


def _conclusion(repository: Repository, overall: Comparison, bisection: Bisection) -> Iterator[str]:
    names, step = list(map(repository.label_of, bisection.suspects)), bisection.step
    if step is None or step.verdict != overall.verdict:
        yield "No single commit is to blame: the change is spread over several."
        yield f"The search ended at {names[-1]}" + (f": {_summary(step)}" if step else "")
        return
    what = "improvement" if overall.verdict == "faster" else "regression"
    if len(names) == 1:
        yield f"Greatest {what} found: {names[0]}: {_summary(step)}"
    else:
        yield f"The {what} is in one of {', '.join(names)}: {_summary(step)}"
        yield "Only the last of them could be measured."
