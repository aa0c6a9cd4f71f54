"""Warming a kernel up until its time has settled, then sampling it a block at a time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median
from typing import TypeVar

from kernelwatch.model.measurements import THROTTLED_NOTE
from kernelwatch.model.plan import Plan, Sampling
from kernelwatch.model.timing import Timing
from kernelwatch.worker.timers.event_audit import audit
from kernelwatch.worker.timers.timer import CallTimer

_WINDOW_SECONDS = 0.04  # warm-up compares the medians of consecutive windows of this length
_SETTLED_WITHIN = 0.05  # the smallest change that a comparison reports by default
_LONGEST_WARMUP_SECONDS = 2.0
_FEWEST_SAMPLES = 3
_SHORT_SAMPLE_SECONDS, _LONG_SAMPLE_SECONDS = 0.002, 0.05

_Sample = TypeVar("_Sample")


def warm_up(timer: CallTimer, plan: Plan, earlier: Sequence[float] = ()) -> Timing:
    """Warms up, and returns a timing with no samples yet. `earlier` holds the times of calls just made."""
    sampling = plan.sampling
    if sampling.warmup_seconds:
        seconds, settled = _settle(timer, sampling)
    else:
        more = (timer.by_host(1) for _ in range(max(1, sampling.warmup) - len(earlier)))
        seconds, settled = median([*earlier, *more]), True
    number = timer.batch(sampling.number, seconds, sampling.sample_seconds)
    if plan.is_paired and number > 1 and not sampling.number:  # a lone short call is mostly overhead
        number = timer.batch(None, timer.by_host(number), sampling.sample_seconds)
    notes = [] if settled else [f"the time had not settled after {_LONGEST_WARMUP_SECONDS:g} s of warm-up"]
    return Timing(number, seconds, notes=notes)


def take_block(timer: CallTimer, plan: Plan, number: int, host_seconds: float) -> Timing:
    block, sampling = Timing(number, host_seconds), plan.sampling
    if timer.has_events:
        _sample_both_clocks(block, timer, plan)
    else:
        block.host_blocks = [_collect(lambda: timer.by_host(number), timer, sampling)]
    if sampling.iters and (count := len(block.samples)) < sampling.iters:
        block.notes.append(f"{count} of {sampling.iters} samples fitted in {sampling.block_seconds:g} s")
    if reason := timer.throttling():
        block.was_throttled = True
        block.notes.append(f"{THROTTLED_NOTE} ({reason})")
    return block


def take_timing(timer: CallTimer, sampling: Sampling) -> Timing:
    """A warm-up and one block, for work that is no case, such as a ceiling."""
    plan = Plan(sampling=sampling)
    timing = warm_up(timer, plan)
    timing.extend(take_block(timer, plan, timing.number, timing.host_seconds))
    return timing


def _sample_both_clocks(block: Timing, timer: CallTimer, plan: Plan) -> None:
    """Samples by events and by the host's clock, which needs separate samples if the stream is held.

    A paired trial judges by both clocks. Any other takes only a few host samples, unless they give its time.
    """
    device, number, sampling = timer.device, block.number, plan.sampling
    readings = _collect(lambda: timer.by_events(number), timer, sampling)
    block.event_blocks = [[each.seconds for each in readings]]
    if device.holds_stream:
        _sample_the_host(
            block, timer, sampling if plan.is_paired else replace(sampling, iters=_FEWEST_SAMPLES)
        )
    else:
        block.host_blocks = [[each.host for each in readings]]
        block.issue_blocks = [[each.issue for each in readings]]
    block.on_gpu, block.waits = device.is_gpu, [each.parts.waits / number for each in readings]
    block.wait_seconds = device.wait_seconds if any(block.waits) else 0.0
    block.counts_gaps = device.counts_gaps or any(each.parts.ran_out for each in readings)
    audit(block, readings, timer)
    if device.holds_stream and not plan.is_paired and block.timer == "host":
        _sample_the_host(block, timer, sampling)


def _sample_the_host(block: Timing, timer: CallTimer, sampling: Sampling) -> None:
    samples = _collect(lambda: (timer.by_host(block.number), timer.issue_seconds), timer, sampling)
    block.host_blocks = [[whole for whole, _ in samples]]
    block.issue_blocks = [[issue for _, issue in samples]]


def _settle(timer: CallTimer, sampling: Sampling) -> tuple[float, bool]:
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
        if calls >= sampling.warmup and elapsed >= sampling.warmup_seconds and is_over:
            return current, settled
        previous = current


def _collect(take_sample: Callable[[], _Sample], timer: CallTimer, sampling: Sampling) -> list[_Sample]:
    started = timer.clock()
    samples, fewest = [take_sample()], _FEWEST_SAMPLES
    if not sampling.iters:  # the first sample finds caches cold after the other side, so short ones get more
        spent = timer.clock() - started
        fewest = 4 if spent < _SHORT_SAMPLE_SECONDS else 2 if spent < _LONG_SAMPLE_SECONDS else 1
    end = started + sampling.block_seconds
    while len(samples) != sampling.iters and (len(samples) < fewest or timer.clock() < end):
        samples.append(take_sample())
    return samples
