"""A SYCL device, through dpctl. All variants work on one queue."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dpctl
import numpy as np
from numpy.typing import DTypeLike

from kernelwatch.model.errors import Skip
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.devices.device import Device, Launch
from kernelwatch.worker.devices.sycl_native import Compiler


class SyclDevice(Device):
    kind = "sycl"
    has_events = counts_gaps = True

    def __init__(self, options: Options, arrays: str) -> None:
        try:
            self._device = dpctl.SyclDevice()  # the best of those that ONEAPI_DEVICE_SELECTOR leaves
        except dpctl.SyclDeviceCreationError:
            raise Skip(
                "no SYCL device: install your GPU's driver, or `pip install intel-opencl-rt`"
            ) from None
        # Not `in_order`: dpnp would deadlock, waiting for a kernel behind a host task that needs the GIL.
        self.queue = dpctl.SyclQueue(self._device, property="enable_profiling")
        self._cache_dir = options.cache_dir
        self.is_gpu, self.compute_units = self._device.is_gpu, self._device.max_compute_units
        platform = self._device.sycl_platform.name
        self._describe(options, self._device.name.strip(), platform, self._device.driver_version)
        self.use_arrays(arrays)
        self.empty(1, np.uint8)  # SYCL also lists drivers that cannot allocate, such as PoCL

    def sync(self) -> None:
        self.queue.wait()

    def flush_cache(self) -> None:
        if self._eviction is None:
            self._eviction = self.upload(np.zeros(2 * self.description.cache_bytes // 4, np.int32))
        self._eviction.max()  # reading leaves no dirty lines for the next sample to write back

    def build(self, source: str, options: Sequence[str] = ()) -> Any:
        return self._compiler.build(source, tuple(options))

    def launcher(
        self, program: Any, name: str, groups: Sequence[int], group_size: Sequence[int], args: Sequence[Any]
    ) -> Launch:
        if len(groups) != 1 or len(group_size) != 1:
            raise ValueError(f"groups is {tuple(groups)}; a SYCL device launches in one dimension")
        return self._compiler.launcher(program, name, groups[0], group_size[0], args)

    def event_seconds(self, call: Launch, number: int, issue_seconds: float) -> float:
        before = self.queue.submit_barrier()
        for _ in range(number):
            call()
        after = self.queue.submit_barrier()
        self.sync()
        return 1e-9 * float(after.profiling_info_start - before.profiling_info_end)

    def free_bytes(self, share: float | None = None) -> int | None:
        return int((share or 1) * self._device.global_mem_size) if self.is_gpu else None

    def lacks(self, dtype: DTypeLike) -> bool:
        return np.dtype(dtype) == np.float64 and not self._device.has_aspect_fp64

    @cached_property
    def _compiler(self) -> Compiler:
        with TemporaryDirectory() as own_folder:  # a loaded library outlives its file
            return Compiler(self.queue, Path(self._cache_dir or own_folder))
