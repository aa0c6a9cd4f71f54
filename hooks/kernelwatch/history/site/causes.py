"""A cause as the first view shows it, with every case that it harmed."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import Any

from kernelwatch.history.paired_series import pairing_of
from kernelwatch.history.points import Point
from kernelwatch.history.regressions.branch import PASSED_SINCE, BranchHistory
from kernelwatch.history.regressions.causes import Harm
from kernelwatch.history.regressions.text import Described
from kernelwatch.history.series import CaseKey, Line
from kernelwatch.history.site.shortening import commit_entry, cut, rounded

_SPARK_POINTS = 12  # on each side of a regression
_MOST_COMMITS_LISTED = 12


def cause_entry(
    described: Described, numbers_of: Callable[[CaseKey, Line], tuple[int, int]]
) -> dict[str, Any]:
    branch, cause, harms = described.branch, described.cause, []
    for harm in cause.harms:
        found, key = harm.regression, branch.keys[harm.case]
        line = Line(found.after.machine, harm.environment)
        harms.append(
            dict(zip(("case", "line"), numbers_of(key, line), strict=True))
            | {"kind": found.kind, "change": described.change_of(harm), "reason": cut(found.reason)}
            | {"old": rounded(found.old), "new": rounded(found.new), "last": harm.last}
            | {"is_paired": found.is_paired, "spark": _spark(branch, key, line, harm)}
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


def _spark(branch: BranchHistory, key: CaseKey, line: Line, harm: Harm) -> list[list[float | None]]:
    """The last values before the regression, and an even choice of those since."""
    found = harm.regression
    if found.is_paired:
        stretches = branch.stretches[branch.peers_of[line], key]
        stretch = next(each for each in stretches if any(point is found.after for point in each.points))
        points = stretch.points

        def value_of(point: Point) -> float | None:
            level = pairing_of(point).level(stretch.reading)
            return level.ratio if level else None

    else:
        method = (found.before or found.after).conditions.method
        points = [
            each
            for each in branch.series[line][key]
            if each.value is None or each.conditions.method == method or each is found.after
        ]

        def value_of(point: Point) -> float | None:
            return point.error if found.kind == "less accurate" else point.value

    first_bad = bisect_left(points, min(harm.suspects), key=branch.position_of)
    since = points[first_bad:]
    sides: Sequence[Sequence[Point]] = (
        points[:first_bad][-_SPARK_POINTS:],
        since[:: -(-len(since) // _SPARK_POINTS)],
    )
    return [[rounded(value_of(each)) for each in side] for side in sides]
