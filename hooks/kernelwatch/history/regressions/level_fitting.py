"""Fitting constant levels and linear ramps to weighted values."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]

_LEVEL_PENALTY = 12.0  # the drop in chi-squared that a new level must bring
_MOST_REFITS = 6
_SHORTEST_PAUSE, _PAUSE_IN_LEVELS = 8, 2  # a pause's least length: in values, and in median levels


class Ramp(NamedTuple):
    """A line that is level up to `first`, moves by `rise`, and is level again from `last`."""

    first: int
    last: int
    floor: float
    rise: float
    error: float


def mean_of(values: Numbers, weights: Numbers, span: slice) -> tuple[float, float]:
    """The weighted mean, and its standard error."""
    return float(np.average(values[span], weights=weights[span])), float(weights[span].sum() ** -0.5)


def levels_in(values: Numbers, weights: Numbers) -> list[slice]:
    """The piecewise-constant fit with the least weighted squared error, plus a penalty for each piece."""
    total, first, second = (np.cumsum([0, *(weights * values**power)]) for power in range(3))
    costs, starts = np.zeros(len(values) + 1), [0]
    for end in range(1, len(values) + 1):
        misfits = second[end] - second[:end] - (first[end] - first[:end]) ** 2 / (total[end] - total[:end])
        starts.append(int(np.argmin(costs[:end] + misfits)))
        costs[end] = costs[starts[-1]] + misfits[starts[-1]] + _LEVEL_PENALTY
    levels, end = [], len(values)
    while end:
        levels.append(slice(starts[end], end))
        end = starts[end]
    return levels[::-1]


def ramps_in(values: Numbers, weights: Numbers, notable: float) -> Iterator[Ramp]:
    """Each rise or fall of more than half of `notable`. A long level stretch splits two notable ones."""
    if np.ptp(values) <= notable / 2:
        return
    levels = levels_in(values, weights)
    heights = [mean_of(values, weights, each)[0] for each in levels]

    def parted(first: int, last: int) -> Iterator[tuple[int, int]]:
        lengths = {at: levels[at].stop - levels[at].start for at in range(first + 1, last)}
        if lengths:
            pause = max(lengths, key=lengths.__getitem__)
            usual = median([length for at, length in lengths.items() if at != pause] or [0])
            is_long = lengths[pause] >= max(_SHORTEST_PAUSE, _PAUSE_IN_LEVELS * usual)
            if is_long and min(abs(heights[pause] - heights[end]) for end in (first, last)) > notable:
                yield from (*parted(first, pause), *parted(pause, last))
                return
        yield first, last

    for first, last in (part for swing in _swings(heights, notable / 2) for part in parted(*swing)):
        start, stop = levels[first].start, levels[last].stop
        ramp = _fitted(values[start:stop], weights[start:stop], np.sign(heights[last] - heights[first]))
        yield ramp._replace(first=start + ramp.first, last=start + ramp.last)


def _swings(heights: Sequence[float], least: float) -> Iterator[tuple[int, int]]:
    """The spans from each turning point to the next. A reversal of at most `least` is no turning point."""
    start = peak = low = high = 0
    for at, height in enumerate(heights):
        if start == peak:
            low, high = min(low, at, key=heights.__getitem__), max(high, at, key=heights.__getitem__)
            if heights[high] - heights[low] > least:
                start, peak = min(low, high), at
        elif (onward := (height - heights[peak]) * np.sign(heights[peak] - heights[start])) > 0:
            peak = at
        elif -onward > least:
            yield start, peak
            start, peak = peak, at
    if start != peak:
        yield start, peak


def _fitted(values: Numbers, weights: Numbers, direction: float) -> Ramp:
    places = np.arange(len(values))

    def best(firsts: NDArray[np.int_], lasts: NDArray[np.int_]) -> Ramp:
        firsts, lasts = np.broadcast_arrays(firsts, lasts)
        shapes = np.clip((places - firsts[:, None]) / (lasts - firsts)[:, None], 0, 1)
        means = shapes @ weights / weights.sum()
        shapes -= means[:, None]
        spreads, leans = shapes**2 @ weights, shapes @ (weights * values)
        at = int(np.argmax(direction * leans / np.sqrt(spreads)))
        rise = float(leans[at] / spreads[at])
        floor = float(np.average(values, weights=weights) - rise * means[at])
        return Ramp(int(firsts[at]), int(lasts[at]), floor, rise, float(spreads[at] ** -0.5))

    ramp = best(places[:1], places[-1:])
    for _ in range(_MOST_REFITS):
        before = ramp
        ramp = best(places[: ramp.last], places[ramp.last, None])
        ramp = best(places[ramp.first, None], places[ramp.first + 1 :])
        if ramp[:2] == before[:2]:
            break
    return ramp
