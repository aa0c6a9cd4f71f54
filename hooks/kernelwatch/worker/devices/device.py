"""What every device does: build, launch, wait, time and describe itself. Its arrays are a library's."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib import import_module
from typing import Any

from numpy.typing import DTypeLike, NDArray

from kernelwatch.model.devices import GPU_CACHE_BYTES, DeviceDescription
from kernelwatch.model.timing import Parts
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.arrays import Array, ArrayLibrary

Launch = Callable[[], object]


class Device(ABC):
    """A device. An implementer may assume one instance per process, made from `Options` and a library's name.

    Its constructor must raise `Skip` with advice if the device is absent. Otherwise it must set `description`
    and `compute_units`, and call `use_arrays`. The methods that are not abstract suit a device that builds no
    programs, has no events and uses the host's memory. With `has_events`, it must define `event_seconds`; the
    harness compares those with the host's clock before it believes them.
    """

    kind: str
    is_gpu = False
    has_events = False
    holds_stream = False  # `event_seconds` delays its batch, so the host's clock around it means nothing
    counts_gaps = False  # `event_seconds` includes the time that the device waits for the next launch
    skips_gaps = False  # `event_seconds` adds up the launches' own times
    skipped_seconds = 0.0  # the gaps within calls that the last `event_seconds` left out, in total
    compute_units: int
    description: DeviceDescription
    built_with: frozenset[str] = frozenset()  # the compiler options of all programs built so far
    _eviction: Any = None  # the buffer or launch that `flush_cache` reuses

    def use_arrays(self, name: str) -> None:
        library: ArrayLibrary = import_module(f"kernelwatch.worker.arrays.{name}_arrays").Library(self)
        if self.kind not in library.kinds:
            raise ValueError(f"{name} has no arrays on {self.kind}, only on: {', '.join(library.kinds)}")
        self.arrays = library
        self.xp, self.empty, self.write, self.read = library.xp, library.empty, library.write, library.read
        self.copy, self.fill_bytes, self.part = library.copy, library.fill_bytes, library.part
        self.counting_memory = library.counting_memory

    def _describe(self, options: Options, name: str, platform: str, driver: str) -> None:
        """Sets `description`, for a runtime whose device may be a GPU or the host's CPU."""
        architecture, cache = (
            (name, GPU_CACHE_BYTES) if self.is_gpu else (options.cpu_name, options.cpu_cache_bytes)
        )
        label = f"{name} ({platform})"
        self.description = DeviceDescription(
            architecture, label, driver, cache, self.compute_units, self.is_gpu
        )

    @abstractmethod
    def sync(self) -> None:
        """Waits for all work on the device, on every queue and stream. A time is wrong if it misses any."""

    @abstractmethod
    def flush_cache(self) -> None:
        """Evicts a case's data from the device's caches. It may return before that is done."""

    def release(self) -> None:
        """Give back the memory that a finished case left with the device."""
        self._eviction = None
        self.arrays.release()

    def upload(self, host: NDArray[Any]) -> Array:
        array = self.empty(host.shape, host.dtype)
        self.write(array, host)
        return array

    def build(self, source: str, options: Sequence[str] = ()) -> Any:
        raise TypeError(f"a {self.kind} device does not build programs")

    def launcher(
        self, program: Any, name: str, groups: Sequence[int], group_size: Sequence[int], args: Sequence[Any]
    ) -> Launch:
        raise TypeError(f"a {self.kind} device does not launch programs")

    def event_seconds(self, call: Launch, number: int, issue_seconds: float) -> float:
        """Make `number` calls, wait, and return their time by the device's own events, or 0 for none.

        `issue_seconds` is about how long the host needs to issue them all.
        """
        raise TypeError(f"a {self.kind} device has no events")

    def read_in_parts(self, call: Launch, number: int, issue_seconds: float) -> Parts:
        """Like `event_seconds`, for calls that sync or use several streams, which one hold cannot cover."""
        raise TypeError(f"a {self.kind} device does not hold its stream")

    @cached_property
    def wait_seconds(self) -> float:
        """The least time that one synchronisation adds to the result of `read_in_parts`."""
        return 0.0

    def launch_nothing(self) -> None:
        """An empty kernel, to measure the latency that events leave out. Only some devices need one."""
        return

    def free_bytes(self, share: float | None = None) -> int | None:
        """Free memory, or a share of all of it, for a device that does not use the host's."""
        return None

    def largest_array_bytes(self) -> int | None:
        return None

    def lacks(self, dtype: DTypeLike) -> bool:
        return False

    def throttling(self) -> str | None:
        """Why the device is running below its normal clock, if it is."""
        return None
