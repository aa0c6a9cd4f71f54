"""What a case does with a GPU, where it does not say so itself. Nothing is imported to find out."""

import ctypes
import os
import sys
from contextlib import suppress
from pathlib import Path

from kernelwatch.model.process_state import TUNING_LIBRARIES
from kernelwatch.model.worker_options import Options

_GPU_FILES = ("/dev/nvidia", "/dev/kfd", "/dev/dri/", "/dev/dxg")
_GPU_MODULES = (*TUNING_LIBRARIES, "cupy", "numba.cuda", "pyopencl", "dpctl")
_CUDA = "libcuda.so.1"
# These take most of a GPU's memory at their first array, unless the variable has one of the values.
_PREALLOCATING = {
    "jax": ("XLA_PYTHON_CLIENT_PREALLOCATE", ("false", "0")),
    "tensorflow": ("TF_FORCE_GPU_ALLOW_GROWTH", ("true",)),
}


def has_opened_a_gpu() -> bool:
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):  # the descriptor that listed the folder is closed by now
            if str(descriptor.readlink()).startswith(_GPU_FILES):
                return True
    return False


def takes_the_gpu() -> bool:
    """Whether this process monopolises a GPU. A second may not fail: JAX uses less memory, or the CPU."""
    preallocates = any(
        module in sys.modules and os.environ.get(variable, "").lower() not in values
        for module, (variable, values) in _PREALLOCATING.items()
    )
    return (preallocates or Options.from_environment().cuda_exclusive) and has_opened_a_gpu()


def only_numba_compiles() -> bool:
    """Whether Numba for the CPU is the only known compiler loaded. It times nothing; any other might."""
    return "numba" in sys.modules and not any(map(sys.modules.get, _GPU_MODULES)) and not has_opened_a_gpu()


def finish_queued_work() -> None:
    """Waits for CUDA work, which would keep running while this worker is suspended and the other is timed."""
    if (cuda := sys.modules.get("torch.cuda")) and cuda.is_initialized():
        cuda.synchronize()
    else:
        with suppress(OSError):  # the driver is not loaded. Without a context, it only returns an error code
            ctypes.CDLL(_CUDA, os.RTLD_NOLOAD).cuCtxSynchronize()
