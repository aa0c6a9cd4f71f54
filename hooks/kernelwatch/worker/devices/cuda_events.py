"""Timing a batch of calls between two CUDA events. It changes none of a library's settings.

Python enqueues short kernels more slowly than a GPU runs them, so a spinning kernel holds the stream while
the batch is enqueued. The hold ends by itself: a call that waits for the GPU cannot deadlock.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from statistics import fmean, median
from typing import Any

from kernelwatch.model.timing import TICK_SECONDS, Parts, hold_seconds

_CYCLES_A_SECOND = 3.2e9  # above any GPU's clock, so that no hold is shorter than it was meant to be
_MOST_PARTS = 256
_EMPTY_READINGS, _EMPTY_WAITS = 32, 8
_LEAST_SECONDS = TICK_SECONDS / 10  # the floor for a reading that is below the events' resolution


class CudaEvents(ABC):
    """Times calls by events on the current stream. The time of an empty pair of events is subtracted."""

    has_events = holds_stream = is_gpu = True

    def __init__(self) -> None:
        self._pairs = [(self._new_event(), self._new_event())]
        self._joint = self._new_event()

    def event_seconds(self, call: Callable[[], object], number: int, issue_seconds: float) -> float:
        empty = self._empty_seconds
        return max(self._between_events(call, number, issue_seconds) - empty, _LEAST_SECONDS)

    def read_in_parts(self, call: Callable[[], object], number: int, issue_seconds: float) -> Parts:
        """Times calls that synchronise or use several streams, by checking before each line of Python.

        A stream that becomes current is made to wait for the hold too. A call that waits for the GPU, or
        fills its queue, goes on after the hold has ended: it is then held again, and the parts are added up.
        """
        empty, streams, count, waits = self._empty_seconds, [self._current_stream()], 0, 0

        def start_a_part(stream: Any) -> None:
            nonlocal count
            if count == len(self._pairs):
                self._pairs.append((self._new_event(), self._new_event()))
            start, count = self._pairs[count][0], count + 1
            self._hold(_cycles(issue_seconds / count))  # so that a loop of waits is not held for minutes
            start.record(stream)
            for other in (each for each in streams if each != stream):
                other.wait_event(start)

        def end_the_part(stream: Any) -> None:
            for other in (each for each in streams if each != stream):
                self._joint.record(other)
                stream.wait_event(self._joint)
            self._pairs[count - 1][1].record(stream)

        def before_a_line() -> bool:
            nonlocal waits
            if not self._may_interrupt():
                return True
            stream, start = self._current_stream(), self._pairs[count - 1][0]
            if stream not in streams:
                streams.append(stream)
                stream.wait_event(start)
            if self._is_done(start):
                waits += self._is_done(stream)
                end_the_part(stream)
                start_a_part(stream)
            return count < _MOST_PARTS

        start_a_part(streams[0])
        with _before_each_line(before_a_line):
            for _ in range(number):
                call()
        end_the_part(streams[0])
        self.sync()
        seconds = sum(1e-3 * self._milliseconds(*each) - empty for each in self._pairs[:count])
        return Parts(max(seconds, _LEAST_SECONDS), waits, len(streams) > 1, count == _MOST_PARTS)

    @cached_property
    def wait_seconds(self) -> float:
        return min(self.read_in_parts(self.sync, 1, 0.001).seconds for _ in range(_EMPTY_WAITS))

    def launch_nothing(self) -> None:
        self._hold(0)

    @cached_property
    def _empty_seconds(self) -> float:
        """The time between two events with no work. A mean resolves less than one tick of their clock."""
        readings = [self._between_events(lambda: None, 1, 0.0) for _ in range(_EMPTY_READINGS)]
        return fmean(each for each in readings if each <= median(readings) + 2 * TICK_SECONDS)

    def _between_events(self, call: Callable[[], object], number: int, issue_seconds: float) -> float:
        stream, (start, end) = self._current_stream(), self._pairs[0]
        self._hold(_cycles(issue_seconds))
        start.record(stream)
        for _ in range(number):
            call()
        end.record(stream)
        self.sync()
        return 1e-3 * self._milliseconds(start, end)

    @abstractmethod
    def sync(self) -> None:
        """Waits for every stream, including those that the events do not see."""

    @abstractmethod
    def _new_event(self) -> Any: ...

    @abstractmethod
    def _current_stream(self) -> Any: ...

    @abstractmethod
    def _hold(self, cycles: int) -> None: ...

    @abstractmethod
    def _may_interrupt(self) -> bool:
        """Whether to insert events now: not while the call captures a graph, or uses another GPU."""

    @abstractmethod
    def _is_done(self, event_or_stream: Any) -> bool: ...

    @abstractmethod
    def _milliseconds(self, start: Any, end: Any) -> float: ...


def _cycles(issue_seconds: float) -> int:
    return int(hold_seconds(issue_seconds) * _CYCLES_A_SECOND)


class TorchEvents(CudaEvents):
    def __init__(self, torch: Any, gpu: int | None = None) -> None:
        self._cuda, self._gpu = torch.cuda, torch.cuda.current_device() if gpu is None else gpu
        CudaEvents.__init__(self)

    def sync(self) -> None:
        self._cuda.synchronize(self._gpu)

    def _new_event(self) -> Any:
        return self._cuda.Event(enable_timing=True)

    def _current_stream(self) -> Any:
        return self._cuda.current_stream(self._gpu)

    def _hold(self, cycles: int) -> None:
        with self._cuda.device(self._gpu):
            self._cuda._sleep(cycles)

    def _may_interrupt(self) -> bool:
        return not self._cuda.is_current_stream_capturing()

    def _is_done(self, event_or_stream: Any) -> bool:
        return bool(event_or_stream.query())

    def _milliseconds(self, start: Any, end: Any) -> float:
        return float(start.elapsed_time(end))


class CupyEvents(CudaEvents):
    def __init__(self, cupy: Any) -> None:
        self._cuda, self._gpu = cupy.cuda, cupy.cuda.runtime.getDevice()
        source = Path(__file__).with_name("hold.cu").read_text()
        self._kernel = cupy.RawModule(code=source).get_function("hold")
        CudaEvents.__init__(self)

    def sync(self) -> None:
        self._cuda.runtime.deviceSynchronize()

    def _new_event(self) -> Any:
        return self._cuda.Event()

    def _current_stream(self) -> Any:
        return self._cuda.get_current_stream()

    def _hold(self, cycles: int) -> None:
        self._kernel((1,), (1,), (cycles,))  # CuPy passes an int as a long long

    def _may_interrupt(self) -> bool:
        return self._cuda.runtime.getDevice() == self._gpu and not self._current_stream().is_capturing()

    def _is_done(self, event_or_stream: Any) -> bool:
        return bool(event_or_stream.done)

    def _milliseconds(self, start: Any, end: Any) -> float:
        return float(self._cuda.get_elapsed_time(start, end))


@contextmanager
def _before_each_line(action: Callable[[], bool]) -> Iterator[None]:
    """Calls `action` before each line of the functions that the block calls, until it returns false."""

    def trace(*_: object) -> Any:
        if not action():
            sys.settrace(None)
        return tracer

    # Inside a function of `torch.compile`'s, Dynamo would compile the tracer too.
    tracer = sys.modules["torch"].compiler.disable(trace) if "torch._dynamo" in sys.modules else trace
    previous = sys.gettrace()
    sys.settrace(tracer)
    try:
        yield
    finally:
        sys.settrace(previous)
