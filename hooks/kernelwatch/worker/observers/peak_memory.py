"""The host's memory that a case needs: what its setup and first call keep, and the peak of a warm call.

The peak of the first call would be a compiler's. Counting from the case's start leaves earlier cases out.
"""

import ctypes
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kernelwatch.model.measurements import PEAK_MEMORY, Metric
from kernelwatch.worker.observers import Observer, Overhead, Stage

_RESET = Path("/proc/self/clear_refs")
_RESET_THE_PEAK = "5"
# glibc keeps freed memory, which a kernel could use again without the process growing.
_give_back_freed = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)


class PeakMemory(Observer):
    stages = Observer.stages if os.access(_RESET, os.W_OK) else ()  # Linux alone has it
    _bytes = 0

    @contextmanager
    def watching(self, stage: Stage) -> Iterator[None]:
        _give_back_freed(0)
        if stage == "warm call":
            _RESET.write_text(_RESET_THE_PEAK)
            before = _status("VmRSS")
            yield
            self._bytes += _status("VmHWM") - before
        else:  # without the pages of libraries, which processes share
            before = _status("RssAnon", "RssShmem")
            yield
            _give_back_freed(0)
            self._bytes += _status("RssAnon", "RssShmem") - before

    def metrics(self, overhead: Overhead) -> dict[str, Metric]:
        needed = max(0, self._bytes - overhead.host_bytes)
        return {PEAK_MEMORY: Metric(needed, "bytes")} if self.stages else {}


def _status(*keys: str) -> int:
    kibibytes = re.findall(rf"^(?:{'|'.join(keys)}):\s*(\d+) kB", Path("/proc/self/status").read_text(), re.M)
    return 1024 * sum(map(int, kibibytes))


OBSERVER = PeakMemory
