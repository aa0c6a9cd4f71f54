"""The device's memory that a case needs: what its setup and first call keep, and the peak of a warm call."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from kernelwatch.model.measurements import PEAK_DEVICE_MEMORY, Metric
from kernelwatch.worker.observers import Observer, Overhead, Stage


class PeakDeviceMemory(Observer):
    _bytes: int | None = None  # stays None if the arrays are on the host

    @contextmanager
    def watching(self, stage: Stage) -> Iterator[None]:
        with self.device.counting_memory() if self.device else nullcontext() as usage:
            yield
        if usage is not None:
            self._bytes = (self._bytes or 0) + (usage.peak if stage == "warm call" else usage.kept)

    def metrics(self, overhead: Overhead) -> dict[str, Metric]:
        if self._bytes is None:
            return {}
        return {PEAK_DEVICE_MEMORY: Metric(max(0, self._bytes - overhead.device_bytes), "bytes")}


OBSERVER = PeakDeviceMemory
