"""A cause as the first view shows it, with every case that it harmed."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from kernelwatch.history.paired_series import pairing_of
from kernelwatch.history.points import Point
from kernelwatch.history.regressions.branch import PASSED_SINCE, BranchHistory
from kernelwatch.history.regressions.causes import Harm
from kernelwatch.history.regressions.text import DescribedCause
from kernelwatch.history.series import CaseKey, Testbed
from kernelwatch.history.site.shortening import commit_entry, cut, rounded

_SPARK_POINTS = 12  # on each side of a regression
_MOST_COMMITS_LISTED = 12


def cause_entry(
    described: DescribedCause, numbers_of: Callable[[CaseKey, Testbed], tuple[int, int]]
) -> dict[str, Any]:
    branch, cause, harms = described.branch, described.cause, []
    for harm in cause.harms:
        regression, key = harm.regression, branch.keys[harm.case]
        testbed = Testbed(regression.after.machine, harm.environment)
        harms.append(
            dict(zip(("case", "line"), numbers_of(key, testbed), strict=True))
            | {"kind": regression.kind, "change": described.change_of(harm), "reason": cut(regression.reason)}
            | {"old": regression.old, "new": regression.new, "last": harm.last}
            | {"is_disturbed": regression.is_disturbed}
            | {"is_paired": regression.is_paired, "spark": _spark(branch, key, testbed, harm)}
        )
    return {
        "branch": branch.name,
        "kind": cause.kind,
        "state": "open"
        if not cause.closed_by
        else "passed"
        if cause.closed_by == PASSED_SINCE
        else "accepted",
        "closed_by": cut(cause.closed_by),
        "first": cause.suspects[0],
        "last": cause.suspects[-1],
        "count": len(cause.suspects),
        "commits": [*map(commit_entry, described.commits[:_MOST_COMMITS_LISTED])],
        "newest": described.commits[-1].hash,
        "command": described.command,
        "harms": harms,
    }


def _spark(branch: BranchHistory, key: CaseKey, testbed: Testbed, harm: Harm) -> list[list[float | None]]:
    """The sparkline: the last values before the regression, and evenly spaced ones since."""
    regression = harm.regression
    if regression.is_paired:
        stretches = branch.stretches[branch.peers_of[testbed], key]
        stretch = next(each for each in stretches if any(point is regression.after for point in each.points))
        points = stretch.points

        def value_of(point: Point) -> float | None:
            level = pairing_of(point).level(stretch.estimator)
            return level.ratio if level else None

    else:
        method = (regression.before or regression.after).conditions.method
        points = [
            each
            for each in branch.series[testbed][key]
            if each.value is None or each.conditions.method == method or each is regression.after
        ]

        def value_of(point: Point) -> float | None:
            return point.error if regression.kind == "less accurate" else point.value

    first_bad = bisect_left(points, min(harm.suspects), key=branch.position_of)
    since = points[first_bad:]
    sides: Sequence[Sequence[Point]] = (
        points[:first_bad][-_SPARK_POINTS:],
        since[:: -(-len(since) // _SPARK_POINTS)],
    )
    return [[rounded(value_of(each)) for each in side] for side in sides]
