"""A GPU through JAX alone. JAX exposes no stream for events, so the clock is the host's."""

import ctypes
import os

import jax

from kernelwatch.model.devices import GPU_CACHE_BYTES, DeviceDescription
from kernelwatch.model.errors import Skip
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.devices import nvml
from kernelwatch.worker.devices.device import Device


class JaxCudaDevice(Device):
    kind = "cuda"
    is_gpu = True

    def __init__(self, options: Options, arrays: str) -> None:
        self._uuid = options.cuda_uuid
        if self._uuid:
            os.environ["CUDA_VISIBLE_DEVICES"] = self._uuid
        try:
            self._gpu = jax.devices("cuda")[0]
        except RuntimeError:
            raise Skip("JAX finds no GPU: check `nvidia-smi`, and `pip install 'jax[cuda13]'`") from None
        name, self.compute_units = self._gpu.device_kind, getattr(self._gpu, "core_count", 0)
        self.description = DeviceDescription(
            name, name, nvml.loaded_driver_version(), GPU_CACHE_BYTES, self.compute_units, True
        )
        self._driver, self._context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        self._ask("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), 0)  # the context that JAX uses too
        self.use_arrays(arrays)

    def sync(self) -> None:
        self.arrays.wait()

    def flush_cache(self) -> None:
        if self._eviction is None:
            self._eviction = self.empty(self.description.cache_bytes // 4, "int32")
        self._eviction.max().block_until_ready()

    def move_bytes(self, target: int, source: int, nbytes: int) -> None:
        """Copies between the host and the GPU, in either direction."""
        self._ask("cuCtxPushCurrent_v2", self._context)
        self._ask("cuMemcpy", ctypes.c_uint64(target), ctypes.c_uint64(source), ctypes.c_size_t(nbytes))
        self._ask("cuCtxSynchronize")
        self._ask("cuCtxPopCurrent_v2", ctypes.byref(ctypes.c_void_p()))

    def free_bytes(self, share: float | None = None) -> int | None:
        used = self._gpu.memory_stats() or {}
        if "bytes_limit" not in used:
            return None
        return int(share * used["bytes_limit"] if share else used["bytes_limit"] - used["bytes_in_use"])

    def throttling(self) -> str | None:
        return nvml.throttling(self._uuid) if self._uuid else None

    def _ask(self, function: str, *arguments: object) -> None:
        if code := getattr(self._driver, function)(*arguments):
            raise RuntimeError(f"{function} gave CUDA's error {code}")
