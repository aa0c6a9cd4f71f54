"""`asv run` under `paired_history`: each case is also timed beside its anchor."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.repo import get_repo

from kernelwatch.asv_plugin import commits, session
from kernelwatch.asv_plugin.discovering import is_ours
from kernelwatch.asv_plugin.kept_results import KeptResults
from kernelwatch.asv_plugin.paired_history.anchors import Anchors
from kernelwatch.asv_plugin.paired_history.visit import CommitInHistory
from kernelwatch.formatting.terminal import printable
from kernelwatch.gate.suite_resolution import UNGATED
from kernelwatch.history.anchoring import Pairing
from kernelwatch.history.neighbours import neighbours_of
from kernelwatch.model.cases import Case, plain_cases
from kernelwatch.model.errors import BadInputError, NotComparableError


@contextmanager
def paired_history(benchmarks: Any, env: Any, results: KeptResults) -> Iterator[None]:
    """Around the plain run of one commit. A case that it times is finished once it has its ratio."""
    state = session.current()
    if not (state.settings.paired_history and env.can_install_project() and results.folder):
        yield
        return
    repo = get_repo(state.conf)
    around = neighbours_of(Path(results.folder, results._filename), commits.around(repo, results.commit_hash))
    versions = {case: benchmarks[case.benchmark]["version"] for case in _timed_cases(benchmarks)}
    visit = CommitInHistory(repo, env, results.commit_hash, versions, around)
    env.install_project(state.conf, repo, visit.commit)  # it may have made way for a side, also of a sibling
    results.unpaired = {(case.benchmark, case.asv_params) for case in versions}
    yield

    timed = [case for case in versions if results.has_timed(case)]
    found: dict[Case, Pairing] = {}
    try:
        with _without_ending_the_run("This commit stays without its ratios"):
            Anchors(visit, found).pair(timed)
    finally:
        results.add_pairings(found)


@contextmanager
def _without_ending_the_run(consequence: str) -> Iterator[None]:
    try:
        yield
    except (NotComparableError, BadInputError, util.ProcessError) as error:
        log.warning(printable(f"{consequence}: {error}"))


def _timed_cases(benchmarks: Any) -> Iterator[Case]:
    """Those of the selection that can be timed in turns."""
    plain = (case for each in benchmarks.values() if not is_ours(each) for case in plain_cases(each))
    ours = (case for case, is_timed in session.current().cases.items() if is_timed)
    for case in (*plain, *ours):
        chosen = benchmarks.benchmark_selection.get(case.benchmark)
        is_chosen = case.benchmark in benchmarks and (chosen is None or case.index in chosen)
        if is_chosen and case.index is not None and case.style == "timed" and UNGATED not in case.tags:
            yield case
