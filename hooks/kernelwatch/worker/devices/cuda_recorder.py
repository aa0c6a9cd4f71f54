"""A stub of a GPU: it keeps its arrays on the host, launches nothing, and notes what it was given."""

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from kernelwatch.model.architectures import MULTIPROCESSORS
from kernelwatch.model.compiled import CudaSource, Recording
from kernelwatch.model.devices import GPU_CACHE_BYTES, DeviceDescription
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.compile_caches.headers import with_header_digest
from kernelwatch.worker.devices.device import Device, Launch


class CudaRecorder(Device):
    is_gpu = True
    compute_units = MULTIPROCESSORS

    def __init__(self, options: Options, arrays: str) -> None:
        self.description = DeviceDescription(
            "CUDA", "CUDA", "", GPU_CACHE_BYTES, self.compute_units, is_gpu=True
        )
        self.recording = Recording()
        self.kind = "cpu"  # for now, so that the library allocates on the host
        self.use_arrays(arrays)
        self.kind = "cuda"
        if arrays == "numpy":
            vars(self)["empty"] = lambda *layout: self.arrays.empty(*layout).view(_Array)

    def sync(self) -> None:
        pass

    def flush_cache(self) -> None:
        pass

    def build(self, source: str, options: Sequence[str] = ()) -> Any:
        program = CudaSource(source, tuple(with_header_digest(source, options)))
        self.recording.sources.setdefault(program, {})
        return _Program(self, program)

    def launcher(
        self, program: Any, name: str, groups: Sequence[int], group_size: Sequence[int], args: Sequence[Any]
    ) -> Launch:
        self.recording.sources.setdefault(program.source, {}).setdefault(name, int(math.prod(group_size)))
        return lambda: None


class _Array(np.ndarray[Any, Any]):
    """An array with CuPy's `data.ptr`, since code may choose its kernel by an array's address."""

    @property
    def data(self) -> Any:
        return SimpleNamespace(ptr=self.ctypes.data)


class _Program:
    """The part of CuPy's RawModule that is needed to launch a kernel."""

    def __init__(self, device: CudaRecorder, source: CudaSource) -> None:
        self._device, self.source = device, source

    def get_function(self, name: str) -> Any:
        return lambda groups, size, args, **_: self._device.launcher(self, name, groups, size, args)
