"""A case's two results, device time and host time, and which of them moved."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from statistics import median

from kernelwatch.verdicts import statistics
from kernelwatch.verdicts.comparison import Clock
from kernelwatch.verdicts.estimators import EVENTS, Pair, PairValues

_MIXED = "; one includes the other, since a call waits for the device"


def clocks_of(pairs: Sequence[Pair], threshold: float, level: float) -> dict[str, Clock]:
    clocks = {}
    for name, points in _points_of(pairs).items():
        bases, heads, log_ratios = zip(*points, strict=True)
        clocks[name] = clock = Clock(
            median(bases), median(heads), verdict=statistics.decide(log_ratios, threshold, level)
        )
        if estimate := statistics.estimate([math.log(each.head / each.base) for each in points]):
            vars(clock).update(asdict(estimate))
    return clocks


def which_moved(pairs: Sequence[Pair], threshold: float, rose: bool) -> str | None:
    """Whether device time or host time changed, in words. None if the case lacks one of them."""
    if len(points := _points_of(pairs)) < 2:
        return None

    def moved(upwards: bool) -> list[str]:
        sign = 1 if upwards else -1
        return [
            name
            for name, values in points.items()
            if statistics.is_suspect([sign * each.log_ratio for each in values], threshold)
        ]

    names, verb, opposite = moved(rose), *(("rose", "fell") if rose else ("fell", "rose"))
    if not names:
        return f"the time of a whole call {verb}, and neither its device time nor its host time shows why"
    if len(names) == 2:
        are_mixed = any(each.waits or any(each.mixes_clocks) for each in pairs)
        return f"its device time and host time {verb}" + (_MIXED if are_mixed else "")
    (other,) = points.keys() - names
    return f"its {names[0]} time {verb}, " + (
        f"although its {other} time {opposite}" if moved(not rose) else f"and its {other} time did not"
    )


def _points_of(pairs: Sequence[Pair]) -> dict[str, list[PairValues]]:
    """The pairs' device times and host times. Each clock counts only if most pairs have it."""
    points = {
        "device": [each.points[EVENTS] for each in pairs if EVENTS in each.points],
        "host": [each.issue for each in pairs if each.issue],
    }
    return {name: values for name, values in points.items() if 2 * len(values) > len(pairs)}
