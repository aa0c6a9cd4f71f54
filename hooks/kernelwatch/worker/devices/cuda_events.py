"""Timing a batch of calls between two CUDA events. It changes none of a library's settings.

Python issues short kernels more slowly than a GPU runs them, so a kernel holds the stream while the batch
queues. The hold ends by itself: a call that waits for the GPU cannot deadlock.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.model.timing import hold_seconds

_CYCLES_A_SECOND = 3.2e9  # above any GPU's clock, so that no hold is shorter than it was meant to be


class CudaEvents(ABC):
    """The events go on whichever stream is current."""

    has_events = holds_stream = is_gpu = True
    _start: Any
    _end: Any

    def event_seconds(self, call: Callable[[], object], number: int, issue_seconds: float) -> float:
        stream = self._current_stream()
        self._hold(int(hold_seconds(issue_seconds) * _CYCLES_A_SECOND))
        self._start.record(stream)
        for _ in range(number):
            call()
        self._end.record(stream)
        self.sync()
        return 1e-3 * float(self._milliseconds())

    def launch_nothing(self) -> None:
        self._hold(0)

    @abstractmethod
    def sync(self) -> None:
        """It waits for every stream, also those that the events do not see."""

    @abstractmethod
    def _current_stream(self) -> Any: ...

    @abstractmethod
    def _hold(self, cycles: int) -> None: ...

    @abstractmethod
    def _milliseconds(self) -> Any: ...


class TorchEvents(CudaEvents):
    def __init__(self, torch: Any, other_gpu: Any = None) -> None:
        self._cuda = torch.cuda
        self._on_its_gpu = partial(torch.cuda.device, other_gpu) if other_gpu else nullcontext
        self._start, self._end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def sync(self) -> None:
        with self._on_its_gpu():
            self._cuda.synchronize()

    def _current_stream(self) -> Any:
        with self._on_its_gpu():
            return self._cuda.current_stream()

    def _hold(self, cycles: int) -> None:
        with self._on_its_gpu():
            self._cuda._sleep(cycles)

    def _milliseconds(self) -> Any:
        return self._start.elapsed_time(self._end)


class CupyEvents(CudaEvents):
    def __init__(self, cupy: Any) -> None:
        self._cuda = cupy.cuda
        self._start, self._end = cupy.cuda.Event(), cupy.cuda.Event()
        self._kernel = cupy.RawModule(code=Path(__file__).with_name("hold.cu").read_text()).get_function(
            "hold"
        )

    def sync(self) -> None:
        self._cuda.runtime.deviceSynchronize()

    def _current_stream(self) -> Any:
        return self._cuda.get_current_stream()

    def _hold(self, cycles: int) -> None:
        self._kernel((1,), (1,), (cycles,))  # CuPy passes an int as a long long

    def _milliseconds(self) -> Any:
        return self._cuda.get_elapsed_time(self._start, self._end)
