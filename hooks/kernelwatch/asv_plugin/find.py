"""`asv find` on the paired gate."""

import argparse
import re
from collections.abc import Iterator, Sequence
from typing import Any

from asv import util
from asv.console import log
from asv.repo import get_repo

from kernelwatch.asv_plugin import commits, session
from kernelwatch.asv_plugin.environments import environments_for
from kernelwatch.asv_plugin.workbench import installed_pair
from kernelwatch.formatting.terminal import show
from kernelwatch.gate.bisection import Bisection, bisect
from kernelwatch.gate.gate import Gate, Rules
from kernelwatch.gate.report.cells import figures
from kernelwatch.gate.report.summary import Report
from kernelwatch.measuring.selection import Selection
from kernelwatch.model.cases import EVERYTHING
from kernelwatch.model.errors import BadInputError, NotComparableError
from kernelwatch.verdicts.comparison import FAILING, Comparison

_DECIDED = ("unchanged", "faster", "slower")


def find(conf: Any, args: argparse.Namespace) -> int:
    repo = get_repo(conf)
    repo.pull()
    line = _commits_of(repo, args.range)
    environment = environments_for(conf, args.env_spec)[0]

    def compare(base: str, head: str, pattern: str, preset: str | None) -> list[Comparison]:
        log.info(f"Comparing {base[:8]} with {head[:8]}")
        selection = Selection(patterns=[pattern], preset=preset)
        with installed_pair(conf, repo, environment, base, head) as pair:
            return Gate(pair.suites, pair.suites.cases(selection), Rules()).run()

    def step(base: str, head: str) -> Comparison | None:
        try:
            cases = compare(base, head, f"^{re.escape(worst.name)}$", EVERYTHING)
        except NotComparableError as error:
            log.warning(f"Passed over: {error}")
            return None
        found = next((case for case in cases if case.name == worst.name), None)
        show([f"  {_summary(found)}"] if found else [])
        return found

    try:
        cases = compare(line[0], line[-1], args.bench, session.current().settings.preset)
    except NotComparableError as error:
        show([*(error.log or "").splitlines(), f"{error}; choose a range whose ends can be measured."])
        return 1
    if not cases:
        raise util.UserError(f"{args.bench!r} benchmark not found")
    overall = Report(line[0], line[-1], cases=cases)
    wanted = ("faster",) if args.invert else FAILING
    # A case that fails at both ends did not break in between.
    between = (case for case in overall.worst_first() if not case.base_fails_too)
    changed = [case for case in between if case.verdict in wanted]
    if not changed and not any(case.verdict in _DECIDED for case in overall.cases):
        show([f"{case.name}: {_summary(case)}" for case in overall.cases])
        show(["The two ends of the range could not be compared, so no commit can be named."])
        return 1
    if not changed:
        show([f"No commit is to blame. From first to last: {overall.headline().partition(': ')[2]}"])
        show(filter(None, [overall.sensitivity()]))
        return 0

    worst = changed[0]
    show([f"Tracing {worst.name}: {_summary(worst)}"])
    show(_conclusion(repo, worst, bisect(line, worst, step)))
    return 0


def _commits_of(repo: Any, span: str) -> list[str]:
    """Oldest first, after the commit that the range starts from: its first commit can be to blame too."""
    try:
        line: list[str] = repo.get_hashes_from_range(span)[::-1]
    except util.ProcessError:
        raise BadInputError(f"unknown range {span!r}; write it as FROM..TO") from None
    try:
        line = [commits.resolve(repo, f"{line[0]}^"), *line] if line else line
    except BadInputError:
        log.info("The range starts at the first commit, which serves as the baseline")
    if len(line) < 2:
        raise util.UserError("No commit hashes selected")
    return line


def _summary(case: Comparison) -> str:
    _, _, ratio, interval, _ = figures(case)
    return ", ".join(filter(None, [case.verdict, ratio and f"{ratio} ({interval})", case.reason]))


def _conclusion(repo: Any, overall: Comparison, found: Bisection) -> Iterator[str]:
    names: Sequence[str] = [repo.get_decorated_hash(commit, 8) for commit in found.suspects]
    if found.step is None or found.step.verdict != overall.verdict:
        yield "No single commit is to blame: the change is spread over several."
        yield f"The search ended at {names[-1]}" + (f": {_summary(found.step)}" if found.step else "")
        return
    what = "improvement" if overall.verdict == "faster" else "regression"
    if len(names) == 1:
        yield f"Greatest {what} found: {names[0]}: {_summary(found.step)}"
    else:
        yield f"The {what} is in one of {', '.join(names)}: {_summary(found.step)}"
        yield "Only the last of them could be measured."
