"""The hardware that a run will use, and the name of its series."""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from kernelwatch.config.settings import Settings
from kernelwatch.measuring.hardware import amd, nvidia, processor
from kernelwatch.measuring.hardware.amd import AmdGpu
from kernelwatch.measuring.hardware.nvidia import NvidiaGpu
from kernelwatch.model.devices import POCL, OpenClListing, choose
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.worker_options import Options
from kernelwatch.system.cache_folders import of_a_commit, of_all_commands

_LISTING_TIMEOUT_SECONDS = 30
_Choice = TypeVar("_Choice")
Gpu = NvidiaGpu | AmdGpu  # PyTorch calls both `cuda`


@dataclass(frozen=True)
class Hardware:
    cpu: str
    cpu_count: int
    cuda: Gpu | None
    opencl: OpenClListing | None
    all_cuda: tuple[Gpu, ...] = ()
    all_opencl: tuple[OpenClListing, ...] = ()

    @property
    def gpu(self) -> Gpu | OpenClListing | None:
        """The GPU that names the machine. For an AMD GPU that OpenCL lists too, OpenCL's name is used."""
        opencl = self.opencl if self.opencl and self.opencl.is_gpu else None
        if isinstance(self.cuda, AmdGpu) and opencl and opencl.architecture == self.cuda.architecture:
            models = {gpu.name for gpu in self.all_cuda if gpu.architecture == opencl.architecture}
            return opencl if len(models) == 1 else self.cuda
        return self.cuda or opencl

    def tags(self) -> dict[str, str]:
        """asv's machine fields. Any change in one starts a new series, so none holds a version."""
        gpu = self.gpu
        units = f"{gpu.compute_units}cu" if isinstance(gpu, AmdGpu) else ""
        words = [self.cpu, f"{self.cpu_count}cpu", gpu.name if gpu else "", units, self._unexpected_opencl()]
        return {
            "machine": "-".join(re.findall(r"[a-z0-9]+", " ".join(words).lower())),
            "os": platform.system(),
            "arch": platform.machine(),
            "cpu": self.cpu,
            "num_cpu": str(self.cpu_count),
            "ram": "",  # virtual machines of one type report slightly different amounts
            "gpu": gpu.name if gpu else "none",
            "gpu_arch": gpu.architecture if gpu else "none",
        }

    def _unexpected_opencl(self) -> str:
        """A word for the OpenCL device, unless it is the GPU or, without one, PoCL."""
        if self.opencl is None or (self.gpu and self.opencl.name == self.gpu.name):
            return ""
        if self.opencl.is_gpu:
            return self.opencl.name
        if self.opencl.platform == POCL:
            return "pocl" if self.gpu else ""
        return self.opencl.platform


def survey(settings: Settings) -> Hardware:
    of_amd = sorted(amd.visible_amd_gpus(), key=lambda gpu: gpu.is_for_display)
    gpus: list[Gpu] = [*nvidia.visible_nvidia_gpus(), *of_amd]
    listings = list_opencl()
    return Hardware(
        cpu=processor.cpu_name(),
        cpu_count=processor.cpu_count(),
        cuda=_pick_gpu(gpus, settings.cuda_device),
        opencl=_pick(listings, [each.label for each in listings], settings.opencl_device, "opencl_device"),
        all_cuda=tuple(gpus),
        all_opencl=tuple(listings),
    )


def measuring_options(hardware: Hardware, settings: Settings) -> Options:
    gpu = hardware.cuda
    return Options(
        cpu_name=hardware.cpu,
        cpu_cache_bytes=processor.cache_bytes(),
        threads=settings.threads or hardware.cpu_count,
        memory_bytes=int(settings.memory_gb * 1e9) if settings.memory_gb else processor.free_memory_bytes(),
        max_gflop=settings.max_gflop,
        cuda_uuid=str(gpu.ordinal) if isinstance(gpu, AmdGpu) else gpu.uuid if gpu else None,
        cuda_exclusive=isinstance(gpu, NvidiaGpu) and gpu.exclusive,
        opencl_device=settings.opencl_device,
        required=settings.require,
        devices=settings.chosen_toolchain.devices if settings.chosen_toolchain else None,
        cache_dir=str(settings.cache_dir),
        py_spy=shutil.which(
            "py-spy", path=os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
        ),
    )


def list_opencl() -> list[OpenClListing]:
    """The OpenCL devices, listed in a subprocess, since a broken driver can crash or hang its loader."""
    command = [sys.executable, "-P", "-m", "kernelwatch.worker.devices.opencl_listing"]
    try:
        with TemporaryDirectory(prefix="kernelwatch-") as scratch:  # a driver opens its cache as it loads
            variables = os.environ | of_all_commands(Path(scratch)) | of_a_commit(Path(scratch))
            listed = subprocess.run(
                command, capture_output=True, check=True, timeout=_LISTING_TIMEOUT_SECONDS, env=variables
            )
    except subprocess.SubprocessError:
        return []  # opening the device will give the reason
    return [OpenClListing(**fields) for fields in json.loads(listed.stdout.splitlines()[-1])]


def _pick_gpu(gpus: list[Gpu], wanted: str | None) -> Gpu | None:
    """The GPU to use. Display-only AMD GPUs rarely compute, so they need `wanted` or PyTorch for ROCm."""
    labels = [f"{gpu.name} {gpu.architecture} {gpu.uuid}".strip() for gpu in gpus]
    if amd.has_rocm_pytorch() or not all(isinstance(gpu, AmdGpu) and gpu.is_for_display for gpu in gpus):
        return _pick(gpus, labels, wanted, "cuda_device")
    with suppress(BadInputError):  # the project's setting may be meant for another machine
        return _pick(gpus, labels, wanted, "cuda_device") if wanted else None
    return None


def _pick(devices: list[_Choice], labels: list[str], wanted: str | None, setting: str) -> _Choice | None:
    return devices[choose(labels, wanted, setting)] if devices else None
