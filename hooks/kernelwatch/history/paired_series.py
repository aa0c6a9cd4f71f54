"""The paired points of one case on one kind of hardware, as levels that can be compared and drawn."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kernelwatch.history.paired_ratios import BY_DEVICE, BY_EVENTS, BY_HOST, Pairing, as_origin
from kernelwatch.history.points import Point
from kernelwatch.model.measurements import DEVICE_TIME
from kernelwatch.verdicts.statistics import Estimate, pooled

# Two builds of one source differ by about this much, however many pairs have timed them.
LEAST_ERROR = 0.004


class Observation(NamedTuple):
    """One measured state of the code. Copies of a point, made by earlier releases, add no evidence."""

    points: list[Point]
    log: float  # of its time over the origin's
    error: float  # the standard error of that
    link_error: float  # of the anchor over the origin


@dataclass(frozen=True)
class Stretch:
    """The points that share an origin and a version, oldest first. All of them are good and paired."""

    points: list[Point]

    @cached_property
    def estimator(self) -> str:
        with_events = [BY_EVENTS in pairing_of(each).ratios for each in self.points if pairing_of(each).pairs]
        return (
            BY_EVENTS
            if with_events and with_events[-1] and 2 * sum(with_events) > len(with_events)
            else BY_HOST
        )

    @cached_property
    def scale(self) -> float:
        """The origin's time, which turns ratios into seconds: the lower quartile, as load only adds time."""
        return self._scale(self.estimator, lambda point: point.value)

    @cached_property
    def device_scale(self) -> float:
        return self._scale(BY_DEVICE, lambda point: point.metrics.get(DEVICE_TIME))

    def _scale(self, estimator: str, time_of: Callable[[Point], float | None]) -> float:
        timed = {each.source: each for each in self.points}.values()
        levels = ((time_of(each), pairing_of(each).level(estimator)) for each in timed)
        times = sorted(value / level.ratio for value, level in levels if value and level)
        return times[len(times) // 4] if times else 0.0

    def observations(self, estimator: str) -> list[Observation]:
        groups: list[list[tuple[Point, Estimate]]] = []
        for point in self.points:
            if level := pairing_of(point).level(estimator):
                last = groups[-1][-1][0] if groups else None
                if not last or (point.commit != last.commit and point.source != last.source):
                    groups.append([])
                groups[-1].append((point, level))
        return [_observed(group, estimator) for group in groups]


def stretches_in(points: Sequence[Point]) -> list[Stretch]:
    """Groups points, oldest first, by origin and version. An origin may be an older, unpaired point."""
    good = [each for each in points if each.conditions.state == "ok"]
    origins = {(each.pairing.origin, each.conditions.version) for each in good if each.pairing}
    members = defaultdict(list)
    for point in good:
        version = point.conditions.version
        if point.pairing:
            members[point.pairing.origin, version].append(point)
        if (point.commit, version) in origins and not (
            point.pairing and point.pairing.origin == point.commit
        ):
            members[point.commit, version].append(point._replace(pairing=as_origin(point.commit, version)))
    return [stretch for stretch in map(Stretch, members.values()) if stretch.scale > 0]


def pairing_of(point: Point) -> Pairing:
    assert point.pairing
    return point.pairing


def _observed(group: Sequence[tuple[Point, Estimate]], estimator: str) -> Observation:
    link = pairing_of(group[0][0]).link_for(estimator)
    link_error = link.error if link else 0.0
    if len(group) == 1:
        return Observation([group[0][0]], group[0][1].log, max(group[0][1].error, LEAST_ERROR), link_error)
    # A commit that was timed again is newer than the copies of its first time.
    originals_last = sorted(group, key=lambda each: each[0].source == each[0].commit)
    level = pooled(
        list({(point.source, point.machine): each for point, each in originals_last}.values()), LEAST_ERROR
    )
    return Observation([point for point, _ in group], level.log, level.error, link_error)
