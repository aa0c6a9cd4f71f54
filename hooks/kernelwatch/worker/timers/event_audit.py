"""Checking a device's events against the host's clock, after every block. docs/method.md has the rule.

A busy machine delays some of the host's readings, but work that the events miss delays them all. So one
reading that agrees is enough, and the events are dropped only after many that do not.
"""

from collections.abc import Iterator, Sequence
from statistics import median

from kernelwatch.model.timing import TICK_SECONDS, TOLERANCE, Latency, Timing, exceeds
from kernelwatch.worker.timers.timer import CallTimer, EventReading

_FEWEST_TRIES, _MOST_TRIES, _PATIENCE_SECONDS = 3, 40, 0.25
_PREPARED_PATIENCE_SECONDS = 2.0  # flushing a cache before each try may take far longer than the call
_TRIES_A_LATENCY = 8  # the latency changes with the machine's load, so it is remeasured after this many tries
_EMPTY_BATCH, _EMPTY_READINGS = 16, 5
# A real kernel has arguments to pass and threads to wake, which an empty one lacks.
_LAUNCH_HEADROOM, _HEADROOM = 1.5, 2.0
_LEAST_LAUNCH_SECONDS = 7.5e-6  # the least allowed for a launch from Python, however quick the driver is


def audit(block: Timing, readings: Sequence[EventReading], timer: CallTimer) -> None:
    """Sets the block's latency, and drops its events if they miss work or read more time than has passed."""
    timer.drops_events = timer.drops_events or not _are_sound(block, readings, timer)
    block.latency, block.drops_events = timer.latency, timer.drops_events


def _are_sound(block: Timing, readings: Sequence[EventReading], timer: CallTimer) -> bool:
    if any(not each.seconds > 0 or exceeds(each.span, each.host, each.number) for each in readings):
        return False
    number, span, host = block.number, readings[-1].span, block.host_blocks[0][-1]
    issue = timer.issue_seconds if timer.device.holds_stream else readings[-1].issue
    if block.timer == "events" and _agree(Latency(), number, span, host, issue=0):
        return True
    if timer.latency == Latency():
        timer.latency = _latency(timer)
    agrees = _agree(timer.latency, number, span, host, issue) or any(
        _agree(timer.latency, number, *_read(timer, number)) for _ in _tries(timer)
    )
    # Time attributed to latency or to the host may hide missed work, which a single call's sync would show.
    return agrees and any(_ends_with_its_events(timer) for _ in _tries(timer))


def _tries(timer: CallTimer) -> Iterator[None]:
    end = timer.clock() + (_PREPARED_PATIENCE_SECONDS if timer.preparations else _PATIENCE_SECONDS)
    for tried in range(_MOST_TRIES):
        if tried >= _FEWEST_TRIES and timer.clock() > end:
            return
        if tried % _TRIES_A_LATENCY == _FEWEST_TRIES - 1:
            timer.latency = _latency(timer)
        yield


def _read(timer: CallTimer, number: int) -> tuple[float, float, float]:
    """Seconds per call: the events' span, the host's time, and the part of that spent enqueuing."""
    events = timer.by_events(number)
    if not timer.device.holds_stream:
        return events.span, events.host, events.issue
    return events.span, timer.by_host(number), timer.issue_seconds


def _agree(latency: Latency, number: int, span: float, host: float, issue: float) -> bool:
    return latency.explains(span, host, number, issue) and not exceeds(span, host, number)


def _ends_with_its_events(timer: CallTimer) -> bool:
    allowed = timer.latency.wait + TICK_SECONDS
    return _wait_seconds(timer) <= allowed + (1 + TOLERANCE) * timer.by_events(1).span


def _wait_seconds(timer: CallTimer) -> float:
    return timer.by_host(1) - timer.issue_seconds


def _latency(timer: CallTimer) -> Latency:
    """An empty kernel's latency. Of the preparations it keeps only the cache flush, which slows it too."""
    device = timer.device
    flushes = tuple(each for each in timer.preparations if each == device.flush_cache)
    empty = CallTimer(device, device.launch_nothing, flushes, timer.clock, has_other_streams=False)

    def best(number: int) -> float:
        return number * min(_read(empty, number)[1] for _ in range(_EMPTY_READINGS))

    lone, waits = best(1), [_wait_seconds(empty) for _ in range(_EMPTY_READINGS)]
    launch = (best(_EMPTY_BATCH) - lone) / (_EMPTY_BATCH - 1)
    allowed = max(_LAUNCH_HEADROOM * launch, _LEAST_LAUNCH_SECONDS)
    # On a CPU the empty kernel may have ended before its launch returns, and then leaves nothing to wait for.
    wait = max(min(median(waits), _HEADROOM * min(waits)), lone - launch)
    return Latency(allowed, _HEADROOM * allowed * device.skips_gaps, _HEADROOM * lone, wait)
