"""An NVIDIA GPU, through CuPy. Everything runs on the default stream, which Numba's kernels share."""

import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import cupy
import numpy as np

from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.errors import Skip
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.compile_caches.headers import with_header_digest
from kernelwatch.worker.devices import nvml
from kernelwatch.worker.devices.cuda_events import CupyEvents
from kernelwatch.worker.devices.device import Device, Launch


class CudaDevice(CupyEvents, Device):
    kind = "cuda"

    def __init__(self, options: Options, arrays: str) -> None:
        self._uuid = options.cuda_uuid
        if self._uuid:  # CUDA reads this at its first call, and numbers devices differently from NVML
            os.environ["CUDA_VISIBLE_DEVICES"] = self._uuid
        try:
            properties = cupy.cuda.runtime.getDeviceProperties(0)
        except cupy.cuda.runtime.CUDARuntimeError as error:
            raise Skip(f"CUDA found no GPU ({error}): check `nvidia-smi` and the driver") from error
        name = properties["name"].decode()
        self.compute_units = properties["multiProcessorCount"]
        self.description = DeviceDescription(
            name,
            name,
            nvml.loaded_driver_version(),
            properties["l2CacheSize"],
            self.compute_units,
            is_gpu=True,
        )
        CupyEvents.__init__(self, cupy)
        self.use_arrays(arrays)

    def flush_cache(self) -> None:
        if self._eviction is None:
            self._eviction = cupy.zeros((2 * self.description.cache_bytes // 8192, 1024), np.int64)
        # Reading leaves no dirty lines for the next sample to write back.
        self._eviction.sum(axis=1)

    def build(self, source: str, options: Sequence[str] = ()) -> Any:
        self.built_with |= set(options)
        return cupy.RawModule(code=source, options=tuple(with_header_digest(source, options)))

    def launcher(
        self, program: Any, name: str, groups: Sequence[int], group_size: Sequence[int], args: Sequence[Any]
    ) -> Launch:
        return partial(program.get_function(name), tuple(groups), tuple(group_size), tuple(args))

    def free_bytes(self, share: float | None = None) -> int | None:
        free, total = cupy.cuda.runtime.memGetInfo()
        return int(share * total if share else free + cupy.get_default_memory_pool().free_bytes())

    def throttling(self) -> str | None:
        return nvml.throttling(self._uuid) if self._uuid else None
