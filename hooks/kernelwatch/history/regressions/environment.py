"""Slowdowns that come with a new driver or package. They slow the anchor too, so no ratio shows them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kernelwatch.history.paired_series import Stretch, pairing_of
from kernelwatch.history.points import Point, Regression

_WINDOW = 5  # runs, on each side of an update
# Two unpaired runs of the same code can differ by this much. More runs let a smaller rise count.
_DRIFT = 0.25


class _Run(NamedTuple):
    point: Point
    ratio: float  # to the origin
    seconds: float  # that the origin would have taken in this run


def environment_regressions(stretch: Stretch, threshold: float) -> Iterator[Regression]:
    """The lasting slowdowns after an update. Unpaired times are compared, so each machine is judged alone."""
    by_machine = defaultdict(list)
    for point in stretch.points:
        level = pairing_of(point).level(stretch.estimator)
        is_alike = point.conditions.method == stretch.points[-1].conditions.method
        if level and point.value and is_alike and point.source == point.commit:
            by_machine[point.machine].append(_Run(point, level.ratio, point.value / level.ratio))
    for runs in by_machine.values():
        for at in range(1, len(runs)):
            if updates := runs[at].point.updates_since(runs[at - 1].point):
                yield from _rise(runs[max(0, at - _WINDOW) : at], runs[at:], threshold, updates)


def _rise(
    before: Sequence[_Run], since: Sequence[_Run], threshold: float, updates: str
) -> Iterator[Regression]:
    """A regression if the fastest run since the update is slower than all undisturbed ones before it.

    The fastest counts because load only adds time.
    """
    if len(since) == 1 and since[0].point.conditions.is_disturbed:
        return
    calm = [each.seconds for each in before if not each.point.conditions.is_disturbed]
    old = max(calm, default=min(each.seconds for each in before))
    new = min(each.seconds for each in (*since[:_WINDOW], *since[-_WINDOW:]))
    if new > old * (1 + max(threshold, _DRIFT / min(len(before), len(since)))):
        first, reason = since[0], f"the same code takes longer since an update of {updates}"
        rise = Regression(
            "environment", before[-1].point, first.point, old * first.ratio, new * first.ratio, reason
        )
        is_disturbed = all(each.point.conditions.is_disturbed for each in since)
        yield rise.disturbed_in(len(since), len(since)) if is_disturbed else rise
