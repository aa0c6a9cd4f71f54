"""The one scheduler of samples: which side takes the next block, and when a trial has enough."""

import random
import time
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TypeVar

from kernelwatch.model.plan import Schedule
from kernelwatch.model.timing import Timing, common_blocks
from kernelwatch.verdicts.statistics import are_positive, pair_log_ratio

_FEWEST_BLOCKS_FOR_PRECISION = 6  # fewer give no usable standard error

_Side = TypeVar("_Side", bound=Hashable)
_random = random.SystemRandom()  # a notebook's or a test's seed must neither fix the order nor be advanced


def block_order(timings: Mapping[_Side, Timing], schedule: Schedule) -> Iterator[_Side]:
    """Yields the side that is to take the next block, until the schedule is met.

    The caller adds that block to the side's timing, or removes a side that has failed from `timings`. The
    others are compared with the first. The order is random, and reversed every other time, which cancels
    a drift. A side that is left alone still takes its least number of blocks, so a fault that two sides
    share shows on both.
    """
    started, taken = time.monotonic(), 0
    order: list[_Side] = []
    while timings and _needs_a_block(list(timings.values()), schedule, taken, time.monotonic() - started):
        order = order[::-1] if taken % 2 else _random.sample(list(timings), len(timings))
        for side in order:
            if side in timings:
                yield side
        taken += 1


def _needs_a_block(timings: Sequence[Timing], schedule: Schedule, taken: int, seconds: float) -> bool:
    if taken < schedule.blocks:
        return True
    if taken == schedule.most_blocks:
        return False
    if schedule.precision is None:
        return seconds < schedule.trial_seconds
    if taken % 2:
        return True
    if len(timings) < 2 or seconds >= schedule.trial_seconds:
        return False
    if taken < _FEWEST_BLOCKS_FOR_PRECISION or seconds < schedule.shortest_trial_seconds:
        return True
    first, *others = common_blocks(timings)
    return any(
        not are_positive(first, other) or pair_log_ratio(first, other)[1] > schedule.precision
        for other in others
    )
