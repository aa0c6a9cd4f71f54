"""Timing a batch of calls between two CUDA events. It changes none of a library's settings.

Python issues short kernels more slowly than a GPU runs them, so a kernel holds the stream while the batch
queues. The hold ends by itself: a call that waits for the GPU cannot deadlock.
"""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.model.timing import hold_seconds

_CYCLES_A_SECOND = 3.2e9  # above any GPU's clock, so that no hold is shorter than it was meant to be
_MOST_HOLDS = 32  # of one reading, so that a loop that waits in every step is not held for minutes


class CudaEvents(ABC):
    """The events go on whichever stream is current."""

    has_events = holds_stream = is_gpu = True

    def __init__(self) -> None:
        self._pairs = [(self._new_event(), self._new_event()) for _ in range(_MOST_HOLDS)]

    def event_seconds(self, call: Callable[[], object], number: int, issue_seconds: float) -> float:
        stream, (start, end) = self._current_stream(), self._pairs[0]
        self._hold(_cycles(issue_seconds))
        start.record(stream)
        for _ in range(number):
            call()
        end.record(stream)
        self.sync()
        return 1e-3 * self._milliseconds(start, end)

    def event_seconds_in_parts(self, call: Callable[[], object], number: int, issue_seconds: float) -> float:
        """For a call that waits for the GPU or fills its queue, and so goes on after any hold has ended.

        The stream is then held again before the next line of Python, and the parts are added up.
        """
        stream, pairs = self._current_stream(), self._pairs[:1]

        def start_a_part() -> None:
            self._hold(_cycles(issue_seconds))
            pairs[-1][0].record(stream)

        def before_a_line() -> bool:
            start, end = pairs[-1]
            if self._has_passed(start) and self._current_stream() == stream:
                end.record(stream)
                pairs.append(self._pairs[len(pairs)])
                start_a_part()
            return len(pairs) < _MOST_HOLDS

        start_a_part()
        with _before_each_line(before_a_line):
            for _ in range(number):
                call()
        pairs[-1][1].record(stream)
        self.sync()
        return 1e-3 * sum(self._milliseconds(*each) for each in pairs)

    def launch_nothing(self) -> None:
        self._hold(0)

    @abstractmethod
    def sync(self) -> None:
        """It waits for every stream, also those that the events do not see."""

    @abstractmethod
    def _new_event(self) -> Any: ...

    @abstractmethod
    def _current_stream(self) -> Any: ...

    @abstractmethod
    def _hold(self, cycles: int) -> None: ...

    @abstractmethod
    def _has_passed(self, event: Any) -> bool: ...

    @abstractmethod
    def _milliseconds(self, start: Any, end: Any) -> float: ...


def _cycles(issue_seconds: float) -> int:
    return int(hold_seconds(issue_seconds) * _CYCLES_A_SECOND)


@contextmanager
def _before_each_line(action: Callable[[], bool]) -> Iterator[None]:
    """Of the functions that the block calls, for as long as `action` returns true."""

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


class TorchEvents(CudaEvents):
    def __init__(self, torch: Any, other_gpu: Any = None) -> None:
        self._cuda = torch.cuda
        self._on_its_gpu = partial(torch.cuda.device, other_gpu) if other_gpu else nullcontext
        CudaEvents.__init__(self)

    def sync(self) -> None:
        with self._on_its_gpu():
            self._cuda.synchronize()

    def _current_stream(self) -> Any:
        with self._on_its_gpu():
            return self._cuda.current_stream()

    def _hold(self, cycles: int) -> None:
        with self._on_its_gpu():
            self._cuda._sleep(cycles)

    def _new_event(self) -> Any:
        return self._cuda.Event(enable_timing=True)

    def _has_passed(self, event: Any) -> bool:
        return not self._cuda.is_current_stream_capturing() and event.query()  # asking would end a capture

    def _milliseconds(self, start: Any, end: Any) -> float:
        return float(start.elapsed_time(end))


class CupyEvents(CudaEvents):
    def __init__(self, cupy: Any) -> None:
        self._cuda = cupy.cuda
        source = Path(__file__).with_name("hold.cu").read_text()
        self._kernel = cupy.RawModule(code=source).get_function("hold")
        CudaEvents.__init__(self)

    def sync(self) -> None:
        self._cuda.runtime.deviceSynchronize()

    def _current_stream(self) -> Any:
        return self._cuda.get_current_stream()

    def _hold(self, cycles: int) -> None:
        self._kernel((1,), (1,), (cycles,))  # CuPy passes an int as a long long

    def _new_event(self) -> Any:
        return self._cuda.Event()

    def _has_passed(self, event: Any) -> bool:
        return bool(event.done)

    def _milliseconds(self, start: Any, end: Any) -> float:
        return float(self._cuda.get_elapsed_time(start, end))
