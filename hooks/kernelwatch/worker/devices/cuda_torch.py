"""A GPU through PyTorch alone. The events go on whichever stream is current, and the wait covers them all."""

import torch

from kernelwatch.model.options import Options
from kernelwatch.worker.devices import nvml
from kernelwatch.worker.devices.device import Device, Launch, hold_seconds
from kernelwatch.worker.devices.torch_builds import open_gpu

_CYCLES_A_SECOND = 2e9  # about a GPU's clock; a slower one is only held for longer


class TorchCudaDevice(Device):
    kind = "cuda"
    is_gpu = has_events = holds_stream = True

    def __init__(self, options: Options, arrays: str) -> None:
        self._uuid = options.cuda_uuid
        self.description = open_gpu(self._uuid)
        self.compute_units = self.description.compute_units
        self._start, self._end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.use_arrays(arrays)
        self.launch_nothing()  # which makes the context

    def sync(self) -> None:
        torch.cuda.synchronize()

    def launch_nothing(self) -> None:
        torch.cuda._sleep(0)

    def flush_cache(self) -> None:
        if self._eviction is None:
            self._eviction = torch.zeros(
                2 * self.description.cache_bytes // 8, dtype=torch.int64, device="cuda"
            )
        self._eviction.sum()  # reading leaves no dirty lines for the next sample to write back

    def event_seconds(self, call: Launch, number: int, enqueue_seconds: float) -> float:
        stream = torch.cuda.current_stream()
        torch.cuda._sleep(int(hold_seconds(enqueue_seconds) * _CYCLES_A_SECOND))
        self._start.record(stream)
        for _ in range(number):
            call()
        self._end.record(stream)
        self.sync()
        return 1e-3 * float(self._start.elapsed_time(self._end))

    def free_bytes(self, share: float | None = None) -> int | None:
        free, total = torch.cuda.mem_get_info()
        kept = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        return int(share * total if share else free + kept)

    def throttling(self) -> str | None:
        return nvml.throttling(self._uuid) if self._uuid and not torch.version.hip else None
