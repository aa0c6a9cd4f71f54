"""A GPU through PyTorch alone."""

import torch

from kernelwatch.model.options import Options
from kernelwatch.worker.devices import nvml
from kernelwatch.worker.devices.cuda_events import TorchEvents
from kernelwatch.worker.devices.device import Device
from kernelwatch.worker.devices.torch_builds import open_gpu


class TorchCudaDevice(TorchEvents, Device):
    kind = "cuda"

    def __init__(self, options: Options, arrays: str) -> None:
        self._uuid = options.cuda_uuid
        self.description = open_gpu(self._uuid)
        self.compute_units = self.description.compute_units
        TorchEvents.__init__(self, torch)
        self.use_arrays(arrays)
        self.launch_nothing()  # which makes the context

    def flush_cache(self) -> None:
        if self._eviction is None:
            self._eviction = torch.zeros(
                2 * self.description.cache_bytes // 8, dtype=torch.int64, device="cuda"
            )
        self._eviction.sum()  # reading leaves no dirty lines for the next sample to write back

    def free_bytes(self, share: float | None = None) -> int | None:
        free, total = torch.cuda.mem_get_info()
        kept = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return int(share * total if share else free + kept)

    def throttling(self) -> str | None:
        return nvml.throttling(self._uuid) if self._uuid and not torch.version.hip else None
