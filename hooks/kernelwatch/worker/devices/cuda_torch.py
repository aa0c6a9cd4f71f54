"""A GPU through PyTorch alone. Its builds for CUDA and for ROCm both call their GPU `cuda`."""

import os
from pathlib import Path

import torch

from kernelwatch.model.devices import GPU_CACHE_BYTES, DeviceDescription, is_amd, showing_only
from kernelwatch.model.errors import Skip
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.devices import nvml
from kernelwatch.worker.devices.cuda_events import TorchEvents
from kernelwatch.worker.devices.device import Device

_AMD_DRIVER = Path("/sys/module/amdgpu/version")  # absent for the driver that comes with Linux


class TorchCudaDevice(TorchEvents, Device):
    kind = "cuda"

    def __init__(self, options: Options, arrays: str) -> None:
        self._uuid = options.cuda_uuid
        self.description = _open_gpu(self._uuid)
        self.compute_units = self.description.compute_units
        TorchEvents.__init__(self, torch)
        self.use_arrays(arrays)
        self.launch_nothing()  # creates the CUDA context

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


def _open_gpu(chosen: str | None) -> DeviceDescription:
    """Selects and describes the GPU, or raises Skip with advice that fits PyTorch's build."""
    os.environ.update(showing_only(chosen))
    # On a machine with both vendors' GPUs, the other build would run on a GPU that the tags do not name.
    is_for_another = bool(chosen) and is_amd(chosen) != bool(torch.version.hip)
    if is_for_another or not torch.cuda.is_available():
        raise Skip(f"PyTorch {torch.__version__} {_why_no_gpu(chosen, is_for_another)}")
    properties = torch.cuda.get_device_properties(0)
    if torch.version.hip:
        # Many models share one name. The target's suffixes, as in gfx90a:sramecc+:xnack-, are only modes.
        name = f"{properties.name or 'AMD GPU'} ({properties.gcnArchName.partition(':')[0]})"
        driver = _AMD_DRIVER.read_text().strip() if _AMD_DRIVER.exists() else ""
        cache = GPU_CACHE_BYTES  # L2_cache_size leaves out the far larger Infinity Cache behind it
    else:
        name, driver = properties.name, nvml.loaded_driver_version()
        cache = getattr(properties, "L2_cache_size", GPU_CACHE_BYTES)  # older versions do not say
    return DeviceDescription(name, name, driver, cache, properties.multi_processor_count, is_gpu=True)


def _why_no_gpu(chosen: str | None, is_for_another: bool) -> str:
    build = "ROCm" if torch.version.hip else "CUDA" if torch.version.cuda else None
    wanted = "CUDA or ROCm" if not chosen else "ROCm" if is_amd(chosen) else "CUDA"
    if not build:
        return f"is built for the CPU alone: install a build for {wanted}, or select `--device cpu`"
    if is_for_another:
        return f"is built for {build}: install a build for {wanted}, or choose another GPU with `cuda_device`"
    if build == "ROCm":
        return "finds no AMD GPU: check `rocminfo`, and that you may open /dev/kfd and /dev/dri"
    return f"finds no NVIDIA GPU: check that `nvidia-smi` shows a driver for CUDA {torch.version.cuda}"
