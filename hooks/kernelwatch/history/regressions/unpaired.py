"""What has got worse in one machine's unpaired series, and is worse still."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import dropwhile, takewhile
from statistics import median
from typing import NamedTuple, Protocol

from kernelwatch.history.points import DEVICE_TIME_ROSE, Point, Regression, RegressionKind
from kernelwatch.model.measurements import DEVICE_TIME, HOST_TIME
from kernelwatch.verdicts.accuracy import is_less_accurate

_UNRECORDED_EPSILON = 2.0**-23  # float32's, which raises no alarm that float64's would not
_HOST_TIME_ROSE = "its host time rose, and is now longer than its device time"
_RECENT = 3  # values, so that one spike among them does not count


class Level(NamedTuple):
    """A constant piece, as asv's detector gives it. `start` and `end` count values."""

    start: int
    end: int
    value: float
    least: float
    deviation: float


class Detector(Protocol):
    """Finds steps. An implementer may assume finite values, oldest first, and must give each one level."""

    def levels(self, values: Sequence[float], weights: Callable[[], list[float | None]]) -> list[Level]: ...

    def rises(self, levels: Sequence[Level], threshold: float) -> list[tuple[int, int, float, float]]:
        """The rises that are not undone: the positions around each, and the values before and since."""


def open_regressions(
    points: Sequence[Point], newest_commit: str, threshold: float, detector: Detector
) -> Iterator[Regression]:
    """The regressions that persist in `points`, oldest first. `newest_commit` is their machine's latest."""
    if points and points[-1].commit != newest_commit:
        points = [each for each in points if each.conditions.state != "unexplained"]
    if stopped := _stopped(points):
        yield stopped
        return
    good = [each for each in points if each.conditions.state == "ok"]
    if comparable := [each for each in good if each.conditions.method == good[-1].conditions.method]:
        # The timer has no bearing on the error.
        version = good[-1].conditions.version
        current = [each for each in good if each.conditions.version == version]
        yield from _less_accurate(current, detector)
        timed = [each for each in comparable if each.source == each.commit] or comparable
        steps: dict[str, Regression] = {}
        for step in (*_slower(timed, threshold, detector), *_slower_by_a_clock(current, threshold, detector)):
            steps.setdefault(step.after.commit, _with_doubt(step, current))
        yield from steps.values()


def unconfirmed_rise(points: Sequence[Point], threshold: float) -> str | None:
    """The last value's rise over the recent median, if it is over twice the threshold. All points are ok."""
    earlier = [
        each.value or 0.0 for each in points[:-1] if each.conditions.method == points[-1].conditions.method
    ]
    latest = points[-1].value or 0.0
    usual = median(earlier[-_RECENT:] or [latest])
    if latest <= usual + 2 * threshold * abs(usual):
        return None
    return f"{latest / usual:.2f}x" if usual > 0 else f"{usual:g} to {latest:g}"


def looks_less_accurate(points: Sequence[Point]) -> bool:
    """Whether the last point's error would be a regression, if the next point confirmed it."""
    latest, earlier = points[-1], [each.error for each in points[:-1] if each.error is not None]
    epsilon = latest.conditions.epsilon or _UNRECORDED_EPSILON
    return bool(
        earlier and latest.error and is_less_accurate(median(earlier[-_RECENT:]), latest.error, epsilon)
    )


def _stopped(points: Sequence[Point]) -> Regression | None:
    bad = list(takewhile(lambda each: each.conditions.state != "ok", reversed(points)))
    before = points[-len(bad) - 1] if len(bad) < len(points) else None
    if not bad or (before is None and not bad[0].has_run):
        return None
    latest = bad[0].conditions
    unrecorded = "failed, or did not build" if latest.state == "unexplained" else latest.state
    kind: RegressionKind = "wrong" if latest.state == "wrong" else "not running"
    *_, first = takewhile(lambda each: (each.conditions.state == "wrong") == (kind == "wrong"), bad)
    return Regression(kind, before, first, reason=latest.reason or unrecorded)


def _less_accurate(points: Sequence[Point], detector: Detector) -> Iterator[Regression]:
    points = [each for each in points if each.error is not None]
    errors = [each.error or 0.0 for each in points]
    epsilon = (points and points[-1].conditions.epsilon) or _UNRECORDED_EPSILON
    if not errors or not is_less_accurate(min(errors), max(errors), epsilon):
        return
    # In logarithms, or the noise of a period with large errors would hide every step among small ones.
    logarithms = [math.log(max(error, epsilon)) for error in errors]
    levels = _confirmed(detector.levels(logarithms, lambda: [None] * len(errors)))
    heights = [math.exp(level.value) for level in levels]
    for good in reversed(range(len(levels) - 1)):
        if is_less_accurate(heights[good], heights[-1], epsilon):
            bad = len(levels) - 1
            while is_less_accurate(heights[good], heights[bad - 1], epsilon):
                bad -= 1
            before, after = levels[good].end - 1, levels[bad].start
            old, new = errors[before], min(errors[after:])
            yield Regression("less accurate", points[before], points[after], old, new)
            return


def _slower(points: Sequence[Point], threshold: float, detector: Detector) -> Iterator[Regression]:
    levels = detector.levels([each.value or 0.0 for each in points], lambda: [*map(_weight, points)])
    # asv's threshold is a share of the signed value, so it lets every rise of a negative one through.
    levels = [
        level._replace(deviation=max(level.deviation, -threshold * level.value))
        for level in _confirmed(levels)
    ]
    for before, after, old, new in detector.rises(levels, threshold):
        updates = points[after].updates_since(points[before])
        reason = f"the environment changed here too: {updates}" if updates else None
        yield Regression("slower", points[before], points[after], old, new, reason)


def _slower_by_a_clock(points: Sequence[Point], threshold: float, detector: Detector) -> Iterator[Regression]:
    """Rises in the device's or host's time that the stored times hide, by using or switching to the other."""
    points = [each for each in points if {DEVICE_TIME, HOST_TIME} <= each.metrics.keys()]
    timers, series = {each.conditions.timer for each in points}, {}
    if "host" in timers:
        series[DEVICE_TIME_ROSE] = [each.metrics[DEVICE_TIME] for each in points]
    if len(timers) > 1:
        series[_HOST_TIME_ROSE] = [max(each.metrics[DEVICE_TIME], each.metrics[HOST_TIME]) for each in points]
    for reason, times in series.items():
        levels = detector.levels(times, lambda: [None] * len(points))
        for before, after, old, new in detector.rises(_confirmed(levels), threshold):
            yield Regression("slower", points[before], points[after], old, new, reason)


def _with_doubt(step: Regression, points: Sequence[Point]) -> Regression:
    """Says so if at least half of the times since the step are disturbed, since a level is their median."""
    since = [*dropwhile(lambda each: each is not step.after, points)]
    disturbed = sum(each.conditions.is_disturbed for each in since)
    return step.disturbed_in(disturbed, len(since)) if 2 * disturbed >= len(since) else step


def _confirmed(levels: Sequence[Level]) -> list[Level]:
    """The levels without spikes: a one-point level becomes the median of itself and its neighbours."""
    values = [math.inf, *(level.value for level in levels), -math.inf]
    return [
        level._replace(value=median(values[index : index + 3])) if level.end - level.start == 1 else level
        for index, level in enumerate(levels)
    ]


def _weight(point: Point) -> float | None:
    """A point's weight as asv computes it: the inverse of half its 99% interval's width."""
    low, high = point.statistic("ci_99_a"), point.statistic("ci_99_b")
    return None if low is None or high is None or low == high else 2 / abs(high - low)
