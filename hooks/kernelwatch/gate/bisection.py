"""Finding the commit that made a case worse, by paired comparisons."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kernelwatch.verdicts.comparison import TIMED, Comparison

# Compares two commits on the one case being traced. None means that one of them does not build.
Compare = Callable[[str, str], Comparison | None]
_WITH_TIMES = (*TIMED, "less-accurate")


@dataclass(frozen=True)
class Bisection:
    good: str
    suspects: Sequence[str]  # several, where those before the last could not be measured
    step: Comparison | None  # from `good` to the last suspect


def bisect(commits: Sequence[str], overall: Comparison, compare: Compare) -> Bisection:
    """Narrow down where the change from the first commit to the last, which `overall` found, came in."""
    usable = list(commits)
    remaining, step = _change(overall), overall if len(usable) == 2 else None
    while len(usable) > 2:
        middle = len(usable) // 2
        half = compare(usable[0], usable[middle])
        in_first_half = _lies_in_first_half(overall, half, remaining)
        if half is None or in_first_half is None:
            del usable[middle]
        elif in_first_half:
            usable, remaining = usable[: middle + 1], _change(half)
        else:
            usable, remaining = usable[middle:], remaining - _change(half)
    good, bad = usable
    # Compare afresh: the comparisons that led here were selected for being large, so they are biased.
    step = step or compare(good, bad)
    return Bisection(good, commits[commits.index(good) + 1 : commits.index(bad) + 1], step)


def _lies_in_first_half(overall: Comparison, half: Comparison | None, remaining: float) -> bool | None:
    """Whether the change came at or before the middle commit, or None if that commit tells nothing."""
    if half is None:
        return None
    if overall.verdict not in ("slower", "faster"):
        if half.verdict == overall.verdict:
            return True
        return False if half.verdict in (*_WITH_TIMES, "new", "skipped") else None
    if half.verdict not in _WITH_TIMES:
        return None
    direction = 1 if overall.verdict == "slower" else -1
    return direction * _change(half) > direction * remaining / 2


def _change(comparison: Comparison) -> float:
    if comparison.ratio:
        return math.log(comparison.ratio)
    return (comparison.head_value or 0) - (comparison.base_value or 0)
