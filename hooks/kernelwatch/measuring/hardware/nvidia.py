"""NVIDIA GPUs as the management library sees them."""

import os
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

_EXCLUSIVE_PROCESS = 3  # NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
_OLDEST_GPUS = {12: 50, 13: 75}  # the toolkits that CuPy supports, each with its least compute capability


@dataclass(frozen=True)
class NvidiaGpu:
    name: str
    architecture: str
    uuid: str
    exclusive: bool = False  # it admits one process at a time


@cache
def _nvml() -> Any:
    """The initialised library, or None on a machine without it."""
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return None
    return pynvml


def _ask(function: str, *arguments: object) -> Any:
    """Calls `nvmlDeviceGet<function>`. None if the GPU lacks the feature, or this process lacks access."""
    try:
        return getattr(_nvml(), f"nvmlDeviceGet{function}")(*arguments)
    except _nvml().NVMLError:
        return None


def _parts(card: Any) -> list[NvidiaGpu]:
    """What CUDA can open of a card: all of it, or else its MIG slices, whose names give their size."""
    capability, handles = _ask("CudaComputeCapability", card), [card]
    if (_ask("MigMode", card) or [0])[0]:
        slots = range(_ask("MaxMigDeviceCount", card) or 0)
        handles = [_ask("MigDeviceHandleByIndex", card, slot) for slot in slots]
    architecture = "sm_{}{}".format(*capability) if capability else None
    return [
        NvidiaGpu(name, architecture, uuid, _ask("ComputeMode", each) == _EXCLUSIVE_PROCESS)
        for each in handles
        if each is not None and architecture and (name := _ask("Name", each)) and (uuid := _ask("UUID", each))
    ]


def visible_nvidia_gpus() -> list[NvidiaGpu]:
    """The GPUs that CUDA_VISIBLE_DEVICES leaves, in its order."""
    handles = [_ask("HandleByIndex", index) for index in range(_ask("Count") or 0)] if _nvml() else []
    cards = [(_ask("UUID", card) or "", _parts(card)) for card in handles if card is not None]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(len(cards)))))
    return [
        gpu
        for entry in filter(None, map(str.strip, visible.split(",")))
        for index, (uuid, parts) in enumerate(cards)
        for gpu in parts
        if entry == str(index) or uuid.startswith(entry) or gpu.uuid.startswith(entry)
    ]


def driver_version() -> str | None:
    return str(_nvml().nvmlSystemGetDriverVersion()) if _nvml() else None


def toolkit_major() -> int | None:
    """The newest major version of CUDA that CuPy, the driver and every visible GPU support."""
    if not (gpus := visible_nvidia_gpus()):
        return None
    driver = int(_nvml().nvmlSystemGetCudaDriverVersion()) // 1000
    oldest = min(int(gpu.architecture.removeprefix("sm_")) for gpu in gpus)
    usable = [major for major, least in _OLDEST_GPUS.items() if major <= driver and least <= oldest]
    return max(usable, default=None)


if __name__ == "__main__":  # the Makefile asks which extra to install
    print(toolkit_major() or sys.exit("no NVIDIA GPU with a driver for CUDA 12 or later"))
