"""Deciding from process pairs. These are pure functions; docs/gate-method.md gives the reasoning.

A process keeps a bias of its own, so each pair of processes counts as one observation: the logarithm of
head's time over base's.
"""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist, fmean, median
from typing import Literal, TypeVar

Decision = Literal["slower", "faster", "unchanged", "inconclusive"]
_Blocks = Sequence[Sequence[float]]  # the samples of each block of one side

_Key = TypeVar("_Key")

FALSE_ALARM_BUDGET = 0.01
CONFIDENCE = 0.99
_ERRORS_IN_A_MARGIN = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
LOOKS = (6, 9, 13, 18, 25)  # the numbers of pairs at which a case may be found changed
# A few pairs estimate their scatter poorly, so a prior scatter counts as four more. It is a little above
# the largest that a new process was seen to add (docs/figures.md).
_USUAL_SCATTER, _USUAL_PAIRS = 0.012, 4
_ALARM_LOOKS = len(LOOKS) + 2  # two more: when a case first has enough pairs, and if the run is cut short
_FEWEST_PAIRS = 5
# The highest chance that a bimodal kernel, whose speed each process draws, is fast on base and slow on head.
_UNLUCKY_PAIR = 0.25
_UNLUCKY_SHARE = 0.5  # of the budget, for runs of such pairs; the rest is for runs that are nearly so
# One pair in this many is trimmed from each end, or an outlier would leave a case undecided.
_PAIRS_PER_CUT = 10
ESTIMATORS = 3  # the best samples, and the two averages
_SUSPICION = 0.05  # the level at which a slow estimator is worth more pairs
_FAR = 2  # a large slowdown, in multiples of the threshold
# A case may be cleared after any of twenty pairs, and all those chances together must stay below 1%.
_FALSE_PASS_LEVEL = 0.0007


@dataclass(frozen=True)
class Estimate:
    ratio: float
    low: float
    high: float

    @classmethod
    def of(cls, log: float, error: float) -> "Estimate":
        return _as_ratios(log, _ERRORS_IN_A_MARGIN * error)

    @property
    def log(self) -> float:
        return math.log(self.ratio)

    @property
    def error(self) -> float:
        """The log ratio's standard error, as if the interval were normal. That inflates it for few pairs."""
        return math.log(self.high / self.low) / 2 / _ERRORS_IN_A_MARGIN


def pooled(estimates: Sequence[Estimate], least_error: float = 1e-9) -> Estimate:
    """Independent estimates of one ratio, each weighed by its precision."""
    weights = [max(each.error, least_error) ** -2 for each in estimates]
    return Estimate.of(fmean([each.log for each in estimates], weights), sum(weights) ** -0.5)


def are_positive(base: _Blocks, head: _Blocks) -> bool:
    """Whether there is a ratio: a tracked value may be zero or less, and so may a coarse timer's reading."""
    return all(0 < sample < math.inf for block in (*base, *head) for sample in block)


def pair_log_ratio(base: _Blocks, head: _Blocks) -> tuple[float, float]:
    """One pair's observation and its standard error: the median over neighbouring blocks' best samples."""
    ratios = sorted(_block_by_block(base, head, min))
    # The standard deviation of the median's rank is sqrt(n) / 2.
    reach = math.ceil(math.sqrt(len(ratios)) / 2)
    lower, upper = max(0, (len(ratios) - 1) // 2 - reach), min(len(ratios) - 1, len(ratios) // 2 + reach)
    return median(ratios), (ratios[upper] - ratios[lower]) / 2


def average_log_ratios(base: _Blocks, head: _Blocks) -> tuple[float, float]:
    """The log ratios by block means and by the overall mean.

    They are noisier, but see what the best sample misses: a cost in most blocks, and a rare long stall.
    """
    overall = math.log(fmean(map(fmean, head)) / fmean(map(fmean, base)))
    return median(_block_by_block(base, head, fmean)), overall


def alarm_level(cases: float) -> float:
    """The chance of a false alarm that one look at one estimator of one case may take."""
    return FALSE_ALARM_BUDGET / max(cases, 1) / _ALARM_LOOKS / ESTIMATORS


def is_look(pairs: int, level: float) -> bool:
    return pairs in LOOKS or pairs == fewest_pairs(level)


@cache
def fewest_pairs(level: float) -> int:
    """The fewest pairs that can show a change, or that there is none."""
    return next(pairs for pairs in itertools.count(_FEWEST_PAIRS) if _rule_out_bad_luck(pairs, level))


def estimate(log_ratios: Sequence[float]) -> Estimate | None:
    if len(log_ratios) < 2:
        return None
    return _as_ratios(*_interval(log_ratios, (1 - CONFIDENCE) / 2))


def early_estimate(log_ratios: Sequence[float]) -> Estimate:
    """The moderated t interval, for use while there are few pairs."""
    count, centre = len(log_ratios), fmean(log_ratios)
    freedom = _USUAL_PAIRS + count - 1
    variance = (_USUAL_PAIRS * _USUAL_SCATTER**2 + (count - 1) * _deviation(log_ratios) ** 2) / freedom
    margin = _quantile(freedom, (1 - CONFIDENCE) / 2) * math.sqrt(variance / count)
    return _as_ratios(centre, margin)


def decide(log_ratios: Sequence[float], threshold: float, level: float) -> Decision:
    if len(log_ratios) < fewest_pairs(level):  # lucky pairs agree as closely as unlucky ones
        return "inconclusive"
    limit = math.log1p(threshold)
    centre, margin = _interval(log_ratios, (1 - CONFIDENCE) / 2)
    if centre >= -limit and centre + margin <= limit and _is_below_twice(log_ratios, threshold):
        return "unchanged"
    if abs(centre) > limit and abs(centre) > _interval(log_ratios, level)[1]:
        return "slower" if centre > 0 else "faster"
    return "inconclusive"


def decide_with_others(
    main: Sequence[float], others: Mapping[_Key, Sequence[float]], threshold: float, level: float
) -> tuple[Decision, _Key | None]:
    """The decision, and any other estimator behind it. Those can only fail a case, or hold it open."""
    decision = decide(main, threshold, level)
    if decision == "slower":
        return decision, None
    suspects = [key for key, ratios in others.items() if is_suspect(ratios, threshold)]
    for key in suspects:
        if decide(others[key], threshold, level) == "slower":
            return "slower", key
    return ("inconclusive", suspects[0]) if suspects else (decision, None)


def rules_out_a_large_slowdown(log_ratios: Sequence[float], threshold: float, level: float) -> bool:
    """Whether twice the threshold is ruled out, and the interval is not wholly above the threshold."""
    if len(log_ratios) < fewest_pairs(level):
        return False
    centre, margin = _interval(log_ratios, (1 - CONFIDENCE) / 2)
    return _is_below_twice(log_ratios, threshold) and centre - margin <= math.log1p(threshold)


def is_suspect(log_ratios: Sequence[float], threshold: float) -> bool:
    """Whether it is past the threshold, by a test too lenient to fail a case."""
    if len(log_ratios) < 2:
        return False
    centre, margin = _interval(log_ratios, _SUSPICION)
    return centre > max(math.log1p(threshold), margin)


def is_far_slower(log_ratios: Sequence[float], threshold: float) -> bool:
    """Whether the median is above twice the threshold. It uses no interval, so one pair is enough."""
    return median(log_ratios) > math.log1p(_FAR * threshold)


def _is_below_twice(log_ratios: Sequence[float], threshold: float) -> bool:
    return sum(_interval(log_ratios, _FALSE_PASS_LEVEL)) < math.log1p(_FAR * threshold)


def _rule_out_bad_luck(pairs: int, level: float) -> bool:
    """Whether so many pairs are unlikely all to be unlucky, which a t interval would take for certainty.

    A run of them is one event, however often it is looked at, so the looks do not divide its chance.
    """
    cut = pairs // _PAIRS_PER_CUT
    return math.comb(pairs, cut) * _UNLUCKY_PAIR ** (pairs - cut) <= _UNLUCKY_SHARE * _ALARM_LOOKS * level


def _block_by_block(base: _Blocks, head: _Blocks, summary: Callable[[Sequence[float]], float]) -> list[float]:
    return [math.log(summary(new) / summary(old)) for old, new in zip(base, head, strict=True)]


def _interval(values: Sequence[float], tail: float) -> tuple[float, float]:
    """The trimmed mean and Yuen's margin, which are the mean and Student's while nothing is cut."""
    count, cut = len(values), len(values) // _PAIRS_PER_CUT
    kept = sorted(values)[cut : count - cut]
    winsorised = [kept[0]] * cut + kept + [kept[-1]] * cut
    error = _deviation(winsorised) * math.sqrt((count - 1) / len(kept) / (len(kept) - 1))
    return fmean(kept), _quantile(len(kept) - 1, tail) * error


@cache
def _quantile(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit  # here, so that a run, which decides nothing, starts without SciPy

    return -float(stdtrit(freedom, tail))


def _as_ratios(centre: float, margin: float) -> Estimate:
    return Estimate(*(math.exp(min(value, 700)) for value in (centre, centre - margin, centre + margin)))


def _deviation(values: Sequence[float]) -> float:
    mean = fmean(values)  # statistics.stdev works in exact fractions, fifty times more slowly
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))
