"""The devices that kernels run on. A runtime is imported only when its device is opened.

To add a kind of device, subclass `Device` in a module here, and list it in `_DEVICES` below and in `KINDS` of
`model/devices.py`. Its arrays come from a library in `worker/arrays`.
"""

import ctypes
import os
import sys
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from kernelwatch.model.cases import FRAMEWORKS, runtime_of
from kernelwatch.model.devices import KINDS, is_amd
from kernelwatch.model.errors import BadInputError, Skip
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.compile_caches import watch_numba_cuda
from kernelwatch.worker.devices.conditions import ceiling_conditions

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device

_OLDER_CUDA = ", with 12 for 13 on a driver before 580 or a GPU before sm_75"
# Each kind's class, its usual array library, and how to get that.
_DEVICES = {
    "cpu": ("cpu:CpuDevice", "numpy", "`pip install numpy`"),
    "opencl": ("opencl:OpenClDevice", "pyopencl", "`pip install pyopencl pocl-binary-distribution`"),
    "cuda": ("cuda:CudaDevice", "cupy", f"`pip install 'cupy-cuda13x[ctk]'`{_OLDER_CUDA}"),
    "sycl": ("sycl:SyclDevice", "dpnp", "add the `sycl` extra, or set KERNELWATCH_TOOLCHAIN=sycl"),
}
_DPEX_VARIANTS = ("sycl/dpex-array", "sycl/dpex-prange", "sycl/dpex-kernel")
# What a variant needs beyond its device: the module, and how to get it.
_VARIANT_NEEDS = {
    **dict.fromkeys(("cpu/numba", "cpu/numba-array"), ("numba", "`pip install numba`")),
    **dict.fromkeys(("cpu/gt4py", "cuda/gt4py"), ("gt4py", "`pip install gt4py`")),
    "cuda/numba": ("numba_cuda", f"`pip install 'numba-cuda[cu13]' 'numpy<2.5'`{_OLDER_CUDA}"),
    **dict.fromkeys(_DPEX_VARIANTS, ("numba_dpex", "set KERNELWATCH_TOOLCHAIN=dpex for its own environment")),
}
_NUMBA_TARGETS = {
    "cpu/numba": "numba.core.registry:cpu_target",
    "cuda/numba": "numba.cuda.descriptor:cuda_target",
}
_LIBRARIES: tuple[str, ...] = (
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "pyopencl",
    "cupy",
    "numba_cuda",
    "dpnp",
    "numba_dpex",
)
_LIBRARIES += ("torch", "triton", "jax", "jaxlib")
_CUDA_THROUGH = {"torch": "cuda_torch:TorchCudaDevice", "jax": "cuda_jax:JaxCudaDevice"}

watch_numba_cuda()  # here, since every worker imports this before any benchmark


def open_device(kind: str, arrays: str | None = None) -> "Device":
    """This process's device of a kind, with an array library. Raises Skip, saying what to install."""
    if kind not in _DEVICES:
        raise ValueError(f"unknown device kind {kind!r}; choose from: {', '.join(KINDS)}")
    return _open(kind, arrays or _DEVICES[kind][1])


@cache
def _open(kind: str, arrays: str) -> "Device":
    if not arrays.isidentifier() or find_spec(f"kernelwatch.worker.arrays.{arrays}_arrays") is None:
        raise ValueError(f"unknown array library {arrays!r}")
    (name, usual_arrays, advice), options = _DEVICES[kind], Options.from_environment()
    if kind == "cuda" and arrays in FRAMEWORKS:
        name, usual_arrays = _CUDA_THROUGH[arrays], "numpy"
    if kind == "cuda" and options.recorded_for:
        name, usual_arrays = "cuda_recorder:CudaRecorder", "numpy"
        arrays = arrays if arrays in FRAMEWORKS else usual_arrays
    elif kind == "cuda" and arrays != "torch" and is_amd(options.cuda_uuid):
        raise Skip('the GPU is AMD\'s, on which only the cases with `arrays = "torch"` run')
    elif kind == "cuda" and arrays not in FRAMEWORKS:
        try:
            ctypes.CDLL("libcuda.so.1")
        except OSError:
            raise Skip("no NVIDIA driver: install it and the `cuda12` or `cuda13` extra") from None
    _need(usual_arrays, advice)
    _need(arrays, f"`pip install {arrays}`, or name an environment that has it with -E existing:PYTHON")
    if kind == "sycl":
        resolve_name(f"{__name__}.sycl_runtime:announce_cpu_driver")()
    try:
        device: Device = resolve_name(f"{__name__}.{name}")(options, arrays)
    except Skip as absence:
        if kind == "cuda" and _has_gpu(options):  # a skip would let a gate pass that ran nothing on it
            raise BadInputError(f"this machine has a GPU, but {absence}") from None
        raise
    device.description = replace(device.description, conditions=ceiling_conditions(sys.modules.get(arrays)))
    return device


def _has_gpu(options: Options) -> bool:
    """Whether there is a GPU. After a driver update without a reboot NVML lists none, but its file stays."""
    is_unlisted = "CUDA_VISIBLE_DEVICES" not in os.environ and os.access("/dev/nvidia0", os.R_OK | os.W_OK)
    return bool(options.cuda_uuid) or is_unlisted


def load_runtime(device: str, arrays: str | None = None) -> None:
    """Open the device of a `<kind>/<variant>` and start its compiler, so that no case is charged for them."""
    with suppress(Skip, BadInputError, ImportError):  # the case's own setup says what is missing
        open_device(device.partition("/")[0], arrays)
        if (runtime := runtime_of(device)) in _NUMBA_TARGETS:
            resolve_name(_NUMBA_TARGETS[runtime]).target_context.refresh()
        elif device in _VARIANT_NEEDS:
            resolve_name(_VARIANT_NEEDS[device][0])


def library_versions() -> dict[str, str]:
    versions = {
        name: str(getattr(sys.modules[name], "__version__", ""))
        for name in _LIBRARIES
        if sys.modules.get(name)
    }
    for toolkit in ("cuda", "hip") if "torch" in versions else ():
        if version := getattr(sys.modules["torch"].version, toolkit, None):
            versions[f"torch.{toolkit}"] = str(version)
    if "cupy" in versions:
        with suppress(ImportError, RuntimeError):  # CuPy works without cuBLAS until it multiplies matrices
            versions["nvrtc"] = ".".join(map(str, resolve_name("cupy_backends.cuda.libs.nvrtc:getVersion")()))
            number = resolve_name("cupy_backends.cuda.libs.cublas:getVersion")(0)  # needs no handle
            versions["cublas"] = f"{number // 10000}.{number // 100 % 100}.{number % 100}"
    return versions


def check_variant(device: str) -> None:
    """Raise Skip if the compiler of a `<kind>/<variant>` is not installed."""
    if device in _VARIANT_NEEDS:
        _need(*_VARIANT_NEEDS[device])


def missing_variants(kind: str) -> dict[str, str]:
    """The variants of a kind that cannot run here, each with the reason."""
    return {
        device: f"{module} is not installed: {advice}"
        for device, (module, advice) in _VARIANT_NEEDS.items()
        if device.startswith(f"{kind}/") and find_spec(module) is None
    }


def _need(module: str, advice: str) -> None:
    if find_spec(module) is None:
        raise Skip(f"{module} is not installed: {advice}")
