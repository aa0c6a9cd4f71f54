"""The host's processor, for NumPy, Numba, PyTorch and JAX."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.devices.device import Device


class CpuDevice(Device):
    kind = "cpu"

    def __init__(self, options: Options, arrays: str = "numpy") -> None:
        self.compute_units = options.threads
        name = options.cpu_name
        self.description = DeviceDescription(name, name, "", options.cpu_cache_bytes, options.threads)
        self._pool = ThreadPoolExecutor(options.threads)
        self.use_arrays(arrays)

    def sync(self) -> None:
        self.arrays.wait()

    def flush_cache(self) -> None:
        if self._eviction is None:
            self._eviction = np.ones(2 * self.description.cache_bytes // 8, np.int64)
        # Reading leaves no dirty lines for the next sample to write back.
        self.on_every_thread(np.sum, self._eviction)

    def on_every_thread(self, function: Callable[..., object], *arrays: NDArray[Any]) -> None:
        """Apply a function that releases the GIL to one part of the arrays on each thread."""
        list(self._pool.map(function, *(np.array_split(array, self.compute_units) for array in arrays)))
