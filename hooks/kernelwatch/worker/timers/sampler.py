"""Warming a kernel up until its time has settled, then sampling it a turn at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import TypeVar

from kernelwatch.model.measurements import THROTTLED
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.worker.timers.audit import audit
from kernelwatch.worker.timers.timer import CallTimer

_WINDOW_SECONDS = 0.04  # warm-up compares the medians of consecutive windows of this length
_SETTLED_WITHIN = 0.05  # the smallest change that a comparison reports by default
_LONGEST_WARMUP_SECONDS = 2.0
_FEWEST_SAMPLES = 3
_SHORT_SAMPLE_SECONDS, _LONG_SAMPLE_SECONDS = 0.002, 0.05

_Reading = TypeVar("_Reading")


def warm_up(timer: CallTimer, plan: Plan, earlier: Sequence[float] = ()) -> Timing:
    """A timing that has no samples yet. `earlier` holds the times of any calls that were just made."""
    if plan.warmup_seconds:
        seconds, settled = _settle(timer, plan)
    else:
        more = (timer.by_host(1) for _ in range(max(1, plan.warmup) - len(earlier)))
        seconds, settled = median([*earlier, *more]), True
    number = timer.batch(plan.number, seconds, plan.sample_seconds)
    if plan.is_paired and number > 1 and not plan.number:  # a lone call of a short kernel is mostly overhead
        number = timer.batch(None, timer.by_host(number), plan.sample_seconds)
    notes = [] if settled else [f"the time had not settled after {_LONGEST_WARMUP_SECONDS:g} s of warm-up"]
    return Timing(number, seconds, notes=notes)


def take_block(timer: CallTimer, plan: Plan, number: int, host_seconds: float) -> Timing:
    turn = Timing(number, host_seconds)
    if timer.has_events:
        _sample_both_clocks(turn, timer, plan)
    else:
        turn.host_blocks = [_collect(lambda: timer.by_host(number), timer, plan)]
    if plan.iters and len(turn.samples) < plan.iters:
        turn.notes.append(f"{len(turn.samples)} of {plan.iters} samples fitted in {plan.block_seconds:g} s")
    if reason := timer.throttling():
        turn.notes.append(f"{THROTTLED} ({reason})")
    return turn


def take_timing(timer: CallTimer, plan: Plan) -> Timing:
    """Both steps at once, for work that is no case, such as a ceiling."""
    timing = warm_up(timer, plan)
    timing.extend(take_block(timer, plan, timing.number, timing.host_seconds))
    return timing


def _sample_both_clocks(turn: Timing, timer: CallTimer, plan: Plan) -> None:
    device, number = timer.device, turn.number

    def sample_the_host(plan: Plan) -> None:
        samples = _collect(lambda: (timer.by_host(number), timer.issue_seconds), timer, plan)
        turn.host_blocks = [[whole for whole, _ in samples]]
        turn.issue_blocks = [[issue for _, issue in samples]]

    readings = _collect(lambda: timer.by_events(number), timer, plan)
    turn.event_blocks = [[each.seconds for each in readings]]
    turn.host_blocks = [[each.host for each in readings]]
    turn.issue_blocks = [[each.issue for each in readings]]
    if device.holds_stream:  # the host's clock then needs readings of its own
        sample_the_host(plan if plan.is_paired else replace(plan, iters=_FEWEST_SAMPLES))
    turn.on_gpu, turn.waits = device.is_gpu, [each.parts.waits / number for each in readings]
    turn.wait_seconds = device.wait_seconds if any(turn.waits) else 0.0
    turn.counts_gaps = device.counts_gaps or any(each.parts.ran_out for each in readings)
    audit(turn, readings, timer)
    if device.holds_stream and not plan.is_paired and turn.timer == "host":
        sample_the_host(plan)


def _settle(timer: CallTimer, plan: Plan) -> tuple[float, bool]:
    """The host's time for one call, and whether it settled."""
    started, calls, previous = timer.clock(), 0, math.inf
    while True:
        window_end = timer.clock() + _WINDOW_SECONDS
        window = [timer.by_host(1)]
        while timer.clock() < window_end:
            window.append(timer.by_host(1))
        calls += len(window)
        current, elapsed = median(window), timer.clock() - started
        settled = math.isclose(current, previous, rel_tol=_SETTLED_WITHIN)
        is_over = (settled and not timer.throttling()) or elapsed >= _LONGEST_WARMUP_SECONDS
        if calls >= plan.warmup and elapsed >= plan.warmup_seconds and is_over:
            return current, settled
        previous = current


def _collect(read: Callable[[], _Reading], timer: CallTimer, plan: Plan) -> list[_Reading]:
    started = timer.clock()
    samples, fewest = [read()], _FEWEST_SAMPLES
    if not plan.iters:  # the first finds the caches taken by another side, so all but long ones get more
        spent = timer.clock() - started
        fewest = 4 if spent < _SHORT_SAMPLE_SECONDS else 2 if spent < _LONG_SAMPLE_SECONDS else 1
    end = started + plan.block_seconds
    while len(samples) != plan.iters and (len(samples) < fewest or timer.clock() < end):
        samples.append(read())
    return samples
