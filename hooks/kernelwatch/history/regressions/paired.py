"""Steps and creep in a paired series. Its points carry their own errors, so one of them can show a step."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from kernelwatch.history.paired_ratios import (
    BY_DEVICE,
    BY_EVENTS,
    BY_HOST,
    ERRORS_OF_A_RISE,
    NOISY_ESTIMATOR_THRESHOLDS,
    ON_AVERAGE,
)
from kernelwatch.history.paired_series import Stretch
from kernelwatch.history.points import DEVICE_TIME_ROSE, Point, Regression
from kernelwatch.history.regressions.level_fitting import levels_in, mean_of, ramps_in
from kernelwatch.verdicts.statistics import Estimate

_RECENT = 10  # observations, which give the level before the last one
_REASONS = {
    ON_AVERAGE: "on average; its fastest calls are not the ones that changed",
    BY_HOST: "by the host's clock; the device's own time is not what changed",
    BY_DEVICE: DEVICE_TIME_ROSE,
}

IsAccepted = Callable[[Point, Point], bool]  # whether a commit in (first, second] accepts the change


class _Move(NamedTuple):
    """A rise or a fall, in logarithms."""

    before: int  # the last observation at the old level
    movers: Sequence[int]  # the observations that had a part in the move
    old: float
    size: float
    error: float


def paired_regressions(stretch: Stretch, threshold: float, is_accepted: IsAccepted) -> Iterator[Regression]:
    """The regressions that are not undone. An accepted step is among them, but is no part of a creep."""
    reported = list(_Series(stretch, stretch.estimator, threshold).regressions(is_accepted))
    yield from reported
    for estimator in (BY_HOST if stretch.estimator == BY_EVENTS else BY_DEVICE, ON_AVERAGE):
        series = _Series(
            stretch, estimator, threshold * (1 if estimator == BY_DEVICE else NOISY_ESTIMATOR_THRESHOLDS)
        )
        for step in series.regressions(is_accepted, _REASONS[estimator]):
            is_reported = step.kind == "slower" or estimator == BY_DEVICE
            if is_reported and all(step.after.commit != each.after.commit for each in reported):
                reported.append(step)
                yield step


def latest_change(stretch: Stretch) -> Estimate | None:
    """The last observation over the level that the series had before it."""
    observations = stretch.observations(stretch.estimator)[-_RECENT:]
    if len(observations) < 2:
        return None
    *earlier, last = observations
    logs, weights = np.array([each.log for each in earlier]), np.array([each.error**-2 for each in earlier])
    level, error = mean_of(logs, weights, levels_in(logs, weights)[-1])
    link_error = math.sqrt(abs(last.link_error**2 - earlier[-1].link_error ** 2))
    return Estimate.of(last.log - level, math.hypot(error, last.error, link_error))


class _Series:
    def __init__(self, stretch: Stretch, estimator: str, threshold: float) -> None:
        self._observations, self._limit = stretch.observations(estimator), math.log1p(threshold)
        self._scale = stretch.device_scale if estimator == BY_DEVICE else stretch.scale
        self._logs = np.array([each.log for each in self._observations])
        self._weights = np.array([each.error**-2 for each in self._observations])

    def regressions(self, is_accepted: IsAccepted, reason: str | None = None) -> Iterator[Regression]:
        if not self._observations or np.ptp(self._logs) <= self._limit:  # most series are flat
            return
        sudden = {move.before: move for move in self._jumps()}
        for at, (before, after) in enumerate(pairwise(self._observations)):
            if at not in sudden and is_accepted(before.points[-1], after.points[0]):
                error = math.hypot(before.error, after.error)
                sudden[at] = _Move(at, [at + 1], before.log, after.log - before.log, error)
        moves = sorted([*sudden.values(), *self._gradual(sudden)], key=lambda move: move.movers[-1])
        for move in _not_undone(moves, self._limit):
            if self._stands_out(move.size, move.error):
                yield self._regression(move, reason)

    def _stands_out(self, size: float, error: float) -> bool:
        return size > max(self._limit, ERRORS_OF_A_RISE * error)

    def _jumps(self) -> Iterator[_Move]:
        """The steps, up or down, at which the series moves by more than the threshold at once."""
        for levels in pairwise(levels_in(self._logs, self._weights)):
            at = levels[1].start
            (old, old_error), (new, new_error) = (mean_of(self._logs, self._weights, each) for each in levels)
            near = self._observations[at - 1 : at + 1]
            # Beside a slope, the levels lie further apart than the two points do.
            slack = 2 * math.hypot(*(each.error for each in near))
            if abs(new - old) - abs(near[1].log - near[0].log) > min(slack, self._limit / 2):
                old, new, old_error, new_error = near[0].log, near[1].log, near[0].error, near[1].error
            error = math.hypot(old_error, new_error, self._link_error(at - 1, at))
            if self._stands_out(abs(new - old), error):
                yield _Move(at - 1, [at], old, new - old, error)

    def _gradual(self, sudden: dict[int, _Move]) -> Iterator[_Move]:
        """The ramps in what is left of the series once the sudden moves are taken out."""
        removed = np.cumsum(
            [0, *(sudden[at].size if at in sudden else 0 for at in range(len(self._observations) - 1))]
        )
        for ramp in ramps_in(self._logs - removed, self._weights, self._limit):
            within = range(ramp.first, ramp.last)
            # The size of each step that was taken out is uncertain too.
            doubts = [each.error for at in within if at in sudden for each in self._observations[at : at + 2]]
            error = math.hypot(ramp.error, self._link_error(ramp.first, ramp.last), *doubts)
            if movers := [at + 1 for at in within if at not in sudden]:
                yield _Move(ramp.first, movers, ramp.floor + float(removed[ramp.first]), ramp.rise, error)

    def _link_error(self, first: int, last: int) -> float:
        """The error of the anchor links between two observations. Earlier links are shared, and cancel."""
        return math.sqrt(
            abs(self._observations[last].link_error ** 2 - self._observations[first].link_error ** 2)
        )

    def _regression(self, move: _Move, reason: str | None) -> Regression:
        between = self._observations[move.before + 1 : move.movers[-1] + 1]
        movers = {self._observations[at].points[0].commit for at in move.movers}
        cleared = frozenset(point.commit for each in between for point in each.points) - movers
        old, new = (self._scale * math.exp(each) for each in (move.old, move.old + move.size))
        ends = self._observations[move.before].points[-1], between[-1].points[0]
        return Regression("creep" if len(movers) > 1 else "slower", *ends, old, new, reason, cleared, True)


def _not_undone(moves: Sequence[_Move], limit: float) -> list[_Move]:
    """The rises that remain. A fall cancels a rise of its own size (a revert), or else offsets the latest."""
    left: dict[int, float] = {}  # how much of each rise remains
    for number, move in enumerate(moves):
        if move.size > 0:
            left[number] = move.size
            continue
        fall = -move.size
        nearest = min(reversed(left), key=lambda at: abs(left[at] - fall), default=None)
        if nearest is not None and abs(left[nearest] - fall) <= max(
            limit / 2, 3 * math.hypot(move.error, moves[nearest].error)
        ):
            del left[nearest]
            continue
        for at in reversed(list(left)):
            taken = min(fall, left[at])
            left[at], fall = left[at] - taken, fall - taken
            if taken and left[at] <= max(limit / 2, limit - 2 * move.error):
                del left[at]
    return [moves[at] for at in left]
