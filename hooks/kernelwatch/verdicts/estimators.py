"""One pair of processes, reduced to the few numbers that the gate decides on."""

import math
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

from kernelwatch.model.timing import TICK_SECONDS, Blocks, ClockName, Timing
from kernelwatch.verdicts import statistics

EstimatorKey = tuple[str, str]  # a clock and an estimator, or a metric's unit and name
# The estimators: each block's best sample, each block's mean, and the mean of all. Calibrations store these.
BEST, BLOCK_MEAN, OVERALL = "best", "most turns", "overall"
# The three times: a whole call with its sync, the device's work by events, and the host's enqueue time.
WHOLE, EVENTS, ISSUE = ("host", BEST), ("events", BEST), ("issue", BEST)

_LARGEST_VALUE = 1e300  # stands for an infinite one, which strict JSON cannot hold
_FEWEST_TICKS = 40  # in a shorter batch, rounding to event ticks decides which sample is best


class PairValues(NamedTuple):
    base: float
    head: float
    log_ratio: float


@dataclass(frozen=True)
class Pair:
    points: dict[EstimatorKey, PairValues]
    timer: ClockName = "host"  # events only if they account for a call on both sides
    has_ratio: bool = True  # otherwise a difference over the larger value stands for the log ratio
    launch_seconds: float = 0.0  # a kernel that gets shorter than this saves the host no time
    issue: PairValues | None = None  # its log ratio is that of the change as a share of a whole call
    on_gpu: bool = False
    mixes_clocks: tuple[bool, bool] = (False, False)  # on base, and on head
    waits: bool = False  # whether a call syncs with the device, so that its host time includes device time

    @classmethod
    def of(cls, base: Timing, head: Timing) -> "Pair":
        has_ratio = statistics.are_positive(base.host_blocks, head.host_blocks)
        points = _points("host", base.host_blocks, head.host_blocks, has_ratio)
        if base.has_device_time and head.has_device_time:
            points |= _event_points(base, head)
        issue, on_gpu = _issue(base, head, points[WHOLE].base), base.on_gpu and head.on_gpu
        if issue and on_gpu:  # a device on the host's processors interrupts the calls at random
            points[ISSUE] = issue
        return cls(
            points,
            "events" if base.timer == head.timer == "events" else "host",
            has_ratio,
            max(base.latency.launch, head.latency.launch, *(issue[:2] if issue else ())),
            issue,
            on_gpu,
            (base.mixes_clocks, head.mixes_clocks),
            bool(base.waits_a_call or head.waits_a_call),
        )

    def swapped(self) -> "Pair":
        points = {key: PairValues(each.head, each.base, -each.log_ratio) for key, each in self.points.items()}
        return replace(self, points=points)

    def slowed(self, slowdown: float) -> "Pair":
        points = {
            key: PairValues(base, head * (1 + slowdown), log_ratio + math.log1p(slowdown))
            for key, (base, head, log_ratio) in self.points.items()
        }
        return replace(self, points=points)


def _event_points(base: Timing, head: Timing) -> dict[EstimatorKey, PairValues]:
    """The estimators by events, less the roughly known latency of any sync that only one side makes."""
    tick, more_waits = TICK_SECONDS / base.number, head.waits_a_call - base.waits_a_call
    latency = abs(more_waits) * (head if more_waits > 0 else base).wait_seconds
    sides = [base.event_blocks, head.event_blocks]
    if latency:
        sides[more_waits > 0] = [
            [max(each - latency, tick) for each in block] for block in sides[more_waits > 0]
        ]
    points = _points("events", sides[0], sides[1], has_ratio=True)
    # Events are rounded to ticks. That decides which sample of a short batch is best, but averages out.
    if base.on_gpu and points[EVENTS].base < _FEWEST_TICKS * tick:
        points[EVENTS] = points["events", BLOCK_MEAN]
    least = (tick + latency) / 2
    return {
        key: each._replace(log_ratio=0.0) if abs(each.base * math.expm1(each.log_ratio)) < least else each
        for key, each in points.items()
    }


def _issue(base: Timing, head: Timing, whole_seconds: float) -> PairValues | None:
    """The change in host time, as a share of a whole call, so that it cannot fail a far longer kernel."""
    sides = base.issue_blocks, head.issue_blocks
    if not (all(sides) and statistics.are_positive(*sides)):
        return None
    old = median(map(min, base.issue_blocks))
    new = old * math.exp(statistics.pair_log_ratio(*sides)[0])
    return PairValues(old, new, math.log1p((new - old) / max(whole_seconds, old)))


def _points(clock: ClockName, base: Blocks, head: Blocks, has_ratio: bool) -> dict[EstimatorKey, PairValues]:
    old, new = (max(-_LARGEST_VALUE, min(median(map(min, side)), _LARGEST_VALUE)) for side in (base, head))
    if not has_ratio:
        return {(clock, BEST): PairValues(old, new, (new - old) / (max(abs(old), abs(new)) or 1))}
    ratios = statistics.pair_log_ratio(base, head)[0], *statistics.average_log_ratios(base, head)
    names = BEST, BLOCK_MEAN, OVERALL
    return {(clock, name): PairValues(old, new, ratio) for name, ratio in zip(names, ratios, strict=True)}
