"""One sample of a kernel, by the host's clock or by the device's events."""

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from kernelwatch.model.timing import Latency, Parts, hold_seconds

if TYPE_CHECKING:  # a plain benchmark is timed without NumPy
    from kernelwatch.worker.devices.device import Device

_LARGEST_BATCH = 10_000
_USABLE_SHARE = 0.8  # the share of a hold that enqueuing may take, since the events are enqueued in it too
_TRACED_SLOWDOWN, _TRACED_SECONDS = 3, 0.005  # tracing's allowed cost, for the first hold of `read_in_parts`
_READINGS_IN_PARTS = 8  # how many follow a batch that outlasted its hold, to catch a call that rarely syncs


class EventReading(NamedTuple):
    """One sample by the device's events. The times are seconds per call."""

    number: int
    seconds: float
    span: float  # with the gaps between a call's launches, where `seconds` leaves them out
    host: float  # by the host's clock around the events
    issue: float  # the part of `host` spent enqueuing the calls
    parts: Parts  # of the whole batch


@dataclass
class CallTimer:
    device: "Device"
    call: Callable[[], object]
    # Run before each sample and outside it: restoring an input, flushing the cache.
    preparations: tuple[Callable[[], None], ...] = ()
    clock: Callable[[], float] = time.perf_counter
    prescribed_number: int | None = None  # fixed calls per sample, back to back, whatever they change
    ignores_events: bool = False
    after_a_sample: Callable[[int, float], None] = lambda calls, seconds: None
    issue_seconds: float = 0.0  # the part of the last `by_host` that came before the wait
    # What is known about the device's events. It holds for the rest of the case.
    latency: Latency = Latency()  # noqa: RUF009 (it is a tuple)
    drops_events: bool = False
    has_other_streams: bool | None = None
    _least_by_events: float | None = None
    _readings_in_parts: int = 0  # how many are still to be taken

    @property
    def has_events(self) -> bool:
        return not self.ignores_events and self.device.has_events

    def throttling(self) -> str | None:
        return self.device.throttling()

    def batch(self, wanted: int | None, call_seconds: float, sample_seconds: float) -> int:
        """The number of calls in one sample."""
        if self.prescribed_number or self.preparations:
            return self.prescribed_number or 1
        return wanted or math.ceil(sample_seconds / max(call_seconds, sample_seconds / _LARGEST_BATCH))

    def by_host(self, number: int) -> float:
        """Seconds per call by the host's clock. It syncs the device, in case the method forgets to."""
        call, calls = self.call, range(number)
        with self._prepared():
            started = self.clock()
            for _ in calls:
                call()
            issued = self.clock()
            self.device.sync()
            ended = self.clock()
        self.issue_seconds = (issued - started) / number
        self.after_a_sample(number, ended - started)
        return (ended - started) / number

    def by_events(self, number: int) -> EventReading:
        """One sample by events. If the stream is held, the whole batch must be enqueued before the hold ends.

        Otherwise the events would time the host. Reading in parts always ensures that, but is slower.
        """
        if not self.device.holds_stream:
            return self._read_events(number, 0.0)
        if not self.issue_seconds:
            self.by_host(number)
        expected = number * self.issue_seconds
        on_the_host = max(0.0, expected - number * (self._least_by_events or 0.0))  # without its waits
        traced = _TRACED_SLOWDOWN * on_the_host + _TRACED_SECONDS
        if self.has_other_streams is None:
            self.has_other_streams = self._read_events(number, traced, in_parts=True).parts.has_other_streams
        if not (self.has_other_streams or self._readings_in_parts):
            reading = self._read_events(number, expected)
            if number * reading.issue < _USABLE_SHARE * hold_seconds(expected):
                return reading
            self._readings_in_parts = _READINGS_IN_PARTS
        self._readings_in_parts = max(0, self._readings_in_parts - 1)
        return self._read_events(number, traced, in_parts=True)

    def _read_events(self, number: int, issue_seconds: float, in_parts: bool = False) -> EventReading:
        call, clock, first, last = self.call, self.clock, math.inf, 0.0

        def noted_call() -> None:
            nonlocal first, last
            if first == math.inf:
                first = clock()
            call()
            last = clock()

        with self._prepared():
            started = clock()
            if in_parts:
                parts = self.device.read_in_parts(noted_call, number, issue_seconds)
            else:
                parts = Parts(self.device.event_seconds(noted_call, number, issue_seconds))
            ended = clock()
        seconds, span, host = parts.seconds, parts.seconds + self.device.skipped_seconds, ended - started
        self.after_a_sample(number, host)
        self._least_by_events = min(seconds / number, self._least_by_events or math.inf)
        return EventReading(
            number, seconds / number, span / number, host / number, (last - first) / number, parts
        )

    @contextmanager
    def _prepared(self) -> Iterator[None]:
        for prepare in self.preparations:
            prepare()
        self.device.sync()
        gc.disable()
        try:
            yield
        finally:
            gc.enable()
