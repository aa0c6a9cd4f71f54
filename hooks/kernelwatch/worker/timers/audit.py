"""Holding a device's events against the host's clock, after every turn. docs/gate-method.md has the rule.

A busy machine delays some of the host's readings, but work that the events miss delays them all. So one
reading that agrees is enough, and the events are dropped only after many that do not.
"""

from collections.abc import Iterator, Sequence
from statistics import median

from kernelwatch.model.timing import TICK_SECONDS, TOLERANCE, Latency, Timing, exceeds
from kernelwatch.worker.timers.timer import EventReading, Stopwatch

_FEWEST_TRIES, _MOST_TRIES, _PATIENCE_SECONDS = 3, 40, 0.25
_PREPARED_PATIENCE_SECONDS = 2.0  # flushing a cache before each try may take far longer than the call
_TRIES_A_LATENCY = 8  # it changes with the load on the machine, so it is measured again now and then
_EMPTY_BATCH, _EMPTY_READINGS = 16, 5
# A real kernel has arguments to pass and threads to wake, which an empty one lacks.
_LAUNCH_HEADROOM, _HEADROOM = 1.5, 2.0
_LEAST_LAUNCH_SECONDS = 7.5e-6  # allowed for a method of Python's that launches, however quick the driver is


def audit(turn: Timing, readings: Sequence[EventReading], stopwatch: Stopwatch) -> None:
    """Sets the turn's latency, and drops its events if they miss work or read more time than has passed."""
    stopwatch.drops_events = stopwatch.drops_events or not _are_sound(turn, readings, stopwatch)
    turn.latency, turn.drops_events = stopwatch.latency, stopwatch.drops_events


def _are_sound(turn: Timing, readings: Sequence[EventReading], stopwatch: Stopwatch) -> bool:
    if any(not each.seconds > 0 or exceeds(each.span, each.host, each.number) for each in readings):
        return False
    number, span, host = turn.number, readings[-1].span, turn.host_turns[0][-1]
    issue = stopwatch.issue_seconds if stopwatch.device.holds_stream else readings[-1].issue
    if turn.timer == "events" and _agree(Latency(), number, span, host, issue=0):
        return True
    if stopwatch.latency == Latency():
        stopwatch.latency = _latency(stopwatch)
    agrees = _agree(stopwatch.latency, number, span, host, issue) or any(
        _agree(stopwatch.latency, number, *_read(stopwatch, number)) for _ in _tries(stopwatch)
    )
    # What is put down to latency or to the host may hide work, which a lone call then has to wait for.
    return agrees and any(_ends_with_its_events(stopwatch) for _ in _tries(stopwatch))


def _tries(stopwatch: Stopwatch) -> Iterator[None]:
    end = stopwatch.clock() + (_PREPARED_PATIENCE_SECONDS if stopwatch.preparations else _PATIENCE_SECONDS)
    for tried in range(_MOST_TRIES):
        if tried >= _FEWEST_TRIES and stopwatch.clock() > end:
            return
        if tried % _TRIES_A_LATENCY == _FEWEST_TRIES - 1:
            stopwatch.latency = _latency(stopwatch)
        yield


def _read(stopwatch: Stopwatch, number: int) -> tuple[float, float, float]:
    """Seconds a call: the span of the events, the host's clock, and the part of that before the wait."""
    events = stopwatch.by_events(number)
    if not stopwatch.device.holds_stream:
        return events.span, events.host, events.issue
    return events.span, stopwatch.by_host(number), stopwatch.issue_seconds


def _agree(latency: Latency, number: int, span: float, host: float, issue: float) -> bool:
    return latency.explains(span, host, number, issue) and not exceeds(span, host, number)


def _ends_with_its_events(stopwatch: Stopwatch) -> bool:
    allowed = stopwatch.latency.wait + TICK_SECONDS
    return _wait_seconds(stopwatch) <= allowed + (1 + TOLERANCE) * stopwatch.by_events(1).span


def _wait_seconds(stopwatch: Stopwatch) -> float:
    return stopwatch.by_host(1) - stopwatch.issue_seconds


def _latency(stopwatch: Stopwatch) -> Latency:
    """Of an empty kernel. A flushed cache slows that too, but the other preparations are the case's own."""
    device = stopwatch.device
    flushes = tuple(each for each in stopwatch.preparations if each == device.flush_cache)
    empty = Stopwatch(device, device.launch_nothing, flushes, stopwatch.clock, has_other_streams=False)

    def best(number: int) -> float:
        return number * min(_read(empty, number)[1] for _ in range(_EMPTY_READINGS))

    lone, waits = best(1), [_wait_seconds(empty) for _ in range(_EMPTY_READINGS)]
    launch = (best(_EMPTY_BATCH) - lone) / (_EMPTY_BATCH - 1)
    allowed = max(_LAUNCH_HEADROOM * launch, _LEAST_LAUNCH_SECONDS)
    # On a CPU the empty kernel may have ended before its launch returns, and then leaves nothing to wait for.
    wait = max(min(median(waits), _HEADROOM * min(waits)), lone - launch)
    return Latency(allowed, _HEADROOM * allowed * device.skips_gaps, _HEADROOM * lone, wait)
