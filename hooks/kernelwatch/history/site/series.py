"""One case's points as the columns that the pages draw."""

from collections.abc import Mapping, Sequence
from typing import Any

from kernelwatch.history.paired_series import Stretch, pairing_of
from kernelwatch.history.points import Point
from kernelwatch.history.regressions.branch import BranchHistory
from kernelwatch.history.series import KernelFigures, Testbed
from kernelwatch.history.site.marks import marks_of
from kernelwatch.history.site.shortening import cut, rounded
from kernelwatch.history.storage.modes import settings_in, without_mode
from kernelwatch.model.ceilings import BEATEN_FROM

# By machine and commit: the number of the stretch, the value, and the two ends of its interval.
PairedValues = dict[tuple[str, str], tuple[int, float | None, float | None, float | None]]


def paired_values(stretches: Sequence[Stretch]) -> PairedValues:
    values: PairedValues = {}
    for number, stretch in enumerate(stretches):
        for point in stretch.points:
            if level := pairing_of(point).level(stretch.estimator):
                value, low, high = (
                    rounded(stretch.scale * each) for each in (level.ratio, level.low, level.high)
                )
                values[point.machine, point.commit] = number, value, low, high
    return values


def columns_of(
    branch: BranchHistory, points: Sequence[Point], paired: PairedValues, unit: str
) -> dict[str, Any]:
    work: list[tuple[int, float | None, float | None]] = []  # (first position, flops, bytes)
    for position, point in enumerate(points):
        amounts = point.conditions.flops, point.conditions.bytes
        if point.value is not None and (not work or work[-1][1:] != amounts):
            work.append((position, *amounts))
    observed = sorted({name for point in points for name in point.metrics})
    return {
        "x": [*map(branch.position_of, points)],
        # A time's further digits are noise. Those of a count are not.
        "value": [rounded(each.value) if unit == "seconds" else each.value for each in points],
        "low": [rounded(each.statistic("q_25")) for each in points],
        "high": [rounded(each.statistic("q_75")) for each in points],
        "error": [rounded(each.error) for each in points],
        "paired": [paired.get((each.machine, each.commit)) for each in points] if paired else [],
        "copies": [position for position, each in enumerate(points) if each.source != each.commit],
        "metrics": {name: [rounded(each.metrics.get(name)) for each in points] for name in observed},
        "work": work,
        "marks": [(mark.position, mark.kind, cut(mark.text)) for mark in marks_of(points)],
    }


def compiled_columns(branch: BranchHistory, by_commit: Mapping[str, KernelFigures]) -> dict[str, Any]:
    """The compiled figures as columns. Empty if no commit of the branch has any."""
    xs = sorted(branch.positions[commit] for commit in by_commit if commit in branch.positions)
    stored = [by_commit[branch.commits[x].hash] for x in xs]
    kernels = {kernel: figures for each in stored for kernel, figures in each.items()}
    columns = {
        kernel: {name: [each.get(kernel, {}).get(name) for each in stored] for name in figures}
        for kernel, figures in kernels.items()
    }
    return {"x": xs, "kernels": list(columns.items())} if xs else {}


def latest_of(branch: BranchHistory, testbed: Testbed, points: Sequence[Point]) -> dict[str, Any]:
    point = next(
        each
        for each in reversed(points)
        if each.conditions.state != "unexplained" or branch.position_of(each) == branch.newest[testbed]
    )
    conditions = point.conditions
    share = point.roof.seconds / point.value if point.roof and point.value else None
    is_cold, threads = settings_in(conditions.version)
    described = {
        "state": "failed" if conditions.state == "unexplained" else conditions.state,
        "reason": cut(conditions.reason),
        "version": conditions.version and without_mode(conditions.version)[-24:],
        "is_cold": is_cold or None,
        "threads": threads,
        "x": branch.position_of(point),
        "run": point.source[:8],
        "value": rounded(point.value),
        "low": rounded(point.statistic("q_25")),
        "high": rounded(point.statistic("q_75")),
        "flops": conditions.flops,
        "bytes": conditions.bytes,
        "notes": cut("; ".join(conditions.notes)) or None,
        "is_disturbed": conditions.is_disturbed or None,
        "bound": point.roof and point.roof.bound,
        "share": rounded(share) if share and share <= BEATEN_FROM else None,
    }
    return {name: value for name, value in described.items() if value is not None}
