"""The cases whose newest results neither show a regression nor rule one out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelwatch.history.paired_series import Stretch, pairing_of
from kernelwatch.history.points import Point
from kernelwatch.history.regressions.branch import BranchHistory
from kernelwatch.history.regressions.paired import latest_change
from kernelwatch.history.regressions.unpaired import looks_less_accurate, unconfirmed_rise
from kernelwatch.history.series import CaseKey, Testbed
from kernelwatch.history.storage.details import lost_jobs
from kernelwatch.model.cases import asv_name_of

_UNCONFIRMED = "which one measurement cannot confirm"


class Undecided(NamedTuple):
    case: str
    machine: str
    position: int  # of the commit
    reason: str
    figure: str | None = None


def undecided_in(branch: BranchHistory) -> list[Undecided]:
    """The undecided cases. Hosted runners come and go, so the latest result for each GPU model counts."""
    alike = defaultdict(list)
    for testbed, machine in branch.history.machines.items():
        alike[machine.get("gpu"), testbed.environment].append(testbed)
    undecided: dict[tuple[str, str, int], Undecided] = {}
    for testbeds in alike.values():
        for each in (*_not_measured(branch, testbeds), *_not_cleared(branch, testbeds)):
            undecided.setdefault(each[:3], each)
    return list(undecided.values())


def _not_measured(branch: BranchHistory, testbeds: Sequence[Testbed]) -> Iterator[Undecided]:
    history = branch.history
    progress = {
        branch.positions[each]: files for each, files in history.progress.items() if each in branch.positions
    }
    of_testbeds = {
        at: kept
        for at, files in progress.items()
        if (kept := [each for each in files if each[0] in testbeds])
    }
    if not of_testbeds:
        return

    def is_owed(key: CaseKey, position: int) -> bool:
        commit, name = branch.commits[position].hash, asv_name_of(*key)
        finished = (
            testbed for testbed, details in of_testbeds.get(position, ()) if name not in details.unfinished
        )
        has_point = any(
            each.commit == commit for testbed in finished for each in history.points.get((testbed, key), ())
        )
        return not has_point and branch.alarm_for(key, history.describe(key).name) is not None

    for testbed, details in of_testbeds[latest := max(of_testbeds)]:
        for key in filter(None, map(history.current.get, details.unfinished)):
            if is_owed(key, latest):
                yield Undecided(history.describe(key).name, testbed.machine, latest, "its run is unfinished")
    # A lost job may have been all that these machines had of the branch's newest commit.
    newest = max(progress) if any(details.shards for _, details in of_testbeds[latest]) else latest
    if lost := lost_jobs(details for _, details in progress[newest]):
        for testbed in testbeds:
            for key in branch.series.get(testbed, ()):
                if not branch.cases[key].is_retired and is_owed(key, newest):
                    yield Undecided(
                        branch.cases[key].name, testbed.machine, newest, f"{lost} left no results"
                    )


def _not_cleared(branch: BranchHistory, testbeds: Sequence[Testbed]) -> Iterator[Undecided]:
    reported = defaultdict(list)
    for harm in (harm for cause in branch.causes for harm in cause.harms):
        if (
            harm.regression.kind != "environment"
            and Testbed(harm.regression.after.machine, harm.environment) in testbeds
        ):
            reported[harm.case].append(branch.position_of(harm.regression.after))
    latest: dict[CaseKey, tuple[int, Testbed]] = {}
    for testbed in testbeds:
        for key, points in branch.series.get(testbed, {}).items():
            latest[key] = max(latest.get(key, (-1, testbed)), (branch.position_of(points[-1]), testbed))
    for key, (position, testbed) in latest.items():
        info = branch.cases[key]
        if not info.is_retired and (alarm := branch.alarm_for(key, info.name)):
            # A change that is reported or accepted has set a new level.
            since = max(alarm.first_position, 0, *reported[info.name], *branch.accepting(key))
            if position > since and (doubt := _doubt(branch, testbed, key, since, alarm.threshold)):
                yield Undecided(info.name, testbed.machine, position, *doubt)


def _doubt(
    branch: BranchHistory, testbed: Testbed, key: CaseKey, since: int, threshold: float
) -> tuple[str, str | None] | None:
    latest = branch.series[testbed][key][-1]
    if latest.conditions.state != "ok":
        return None

    def comparable(points: Sequence[Point]) -> list[Point]:
        good = (each for each in points if each.conditions[:2] == latest.conditions[:2])
        return [each for each in good if since <= branch.position_of(each) <= branch.position_of(latest)]

    unpaired_points = comparable(branch.series[testbed][key])
    if looks_less_accurate(unpaired_points):
        return f"it looks less accurate, {_UNCONFIRMED}", f"error {latest.error:.2g}"
    stretches = [comparable(each.points) for each in branch.stretches[branch.peers_of[testbed], key]]
    paired = next((each for each in stretches if each and each[-1].commit == latest.commit), None)
    if not paired:
        previous = branch.position_of(unpaired_points[-2]) if len(unpaired_points) > 1 else 0
        if any(each and branch.position_of(each[-1]) >= previous for each in stretches):
            return "it has no ratio to its anchor", None
    else:
        change, pairing = latest_change(stretch := Stretch(paired)), pairing_of(paired[-1])
        reason = "its ratio does not rule out a slowdown of twice the threshold"
        if (
            not change
            and pairing.origin != latest.commit
            and branch.positions.get(pairing.origin, 0) >= since
        ):
            change, reason = (
                pairing.level(stretch.estimator),
                "it may be slower than its anchor, which has no result here",
            )
        if change:
            return (
                (reason, f"{change.low:.2f}x to {change.high:.2f}x")
                if change.high > 1 + 2 * threshold
                else None
            )
    rise = unconfirmed_rise(unpaired_points, threshold)
    return (f"it rose by over twice the threshold, {_UNCONFIRMED}", rise) if rise else None
