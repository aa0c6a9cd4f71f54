"""GTBench in C++ with OpenMP. Python lays out each pass, and makes one call for it."""

import ctypes
import hashlib
import os
import shlex
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from kernelzoo._geometry import LINE_BYTES, round_up
from kernelzoo.device import Array, Device, Launch
from kernelzoo.weather.gtbench._columns import factor_diffusion, negligible
from kernelzoo.weather.gtbench._passes import HALO, Pass
from kernelzoo.weather.gtbench._toolchain import cache_folder, keep_the_latest, toolchain_variables

_SOURCE = Path(__file__).with_name("stencils.cpp")
_STRIP_BYTES = 256
_KEPT_LIBRARIES = 32
# Without traps the compiler may vectorise the comparisons. Nothing is reordered.
_OPTIONS = ["-std=c++17", "-O3", "-march=native", "-fno-trapping-math", "-fopenmp", "-shared", "-fPIC"]


class _Pass(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("operators", "nx", "ny", "nz", "threads", "scratch_size")),
        *(
            (name, ctypes.c_void_p)
            for name in ("source", "base", "u", "v", "w", "factors", "target", "scratch")
        ),
        *((name, ctypes.c_double) for name in ("wx", "wy", "wz", "tiny")),
    )


class Kernels:
    def __init__(
        self, device: Device, q: Array, velocity: dict[str, Array], arithmetic: np.dtype[Any]
    ) -> None:
        ny, nz, nx = q.shape
        self._run = _library("float" if q.dtype == np.float32 else "double").run_pass
        scratch_length = round_up(
            max(nx + 2 * HALO, 3 * nz * _STRIP_BYTES // q.itemsize), LINE_BYTES // q.itemsize
        )
        self._scratch = device.empty((min(device.compute_units, ny), scratch_length), q.dtype)
        self._velocity = [velocity.get(name, q) for name in "uvw"]

    def bind(self, each: Pass) -> list[Launch]:
        (ny, nz, nx), dtype = each.target.shape, each.target.dtype
        factors = factor_diffusion(float(each.weights.mixing), nz, dtype)
        arrays: tuple[Any, ...] = (
            each.source,
            each.base,
            *self._velocity,
            factors,
            each.target,
            self._scratch,
        )
        sizes = (each.operators, nx, ny, nz, *self._scratch.shape)
        laid_out = _Pass(
            *sizes, *(array.ctypes.data for array in arrays), *each.weights[:3], negligible(dtype)
        )

        def launch(_memory: object = arrays) -> None:  # the structure holds only addresses
            self._run(ctypes.byref(laid_out))

        return [launch]


@cache
def _library(real: str) -> Any:
    compiler = os.environ.get("CXX", "").split() or ["c++"]
    command = [*compiler, *_OPTIONS, f"-DREAL={real}", f"-DSTRIP_BYTES={_STRIP_BYTES}"]
    facts = (
        command,
        _output_of([*compiler, "--version"]),
        get_host_cpu_features().flatten(),
        _SOURCE.read_text(),
        toolchain_variables(),
    )
    folder = cache_folder() / "cxx"
    built = folder / f"{hashlib.sha256(repr(facts).encode()).hexdigest()[:24]}.so"
    if not built.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:  # another process must not load half of it
            _require_openmp(command, Path(scratch))
            _output_of([*command, str(_SOURCE), "-o", f"{scratch}/library.so"])
            Path(scratch, "library.so").replace(built)
        keep_the_latest(folder.glob("*.so"), _KEPT_LIBRARIES)
    return ctypes.CDLL(str(built))


def _require_openmp(command: list[str], folder: Path) -> None:
    """Tells a compiler that lacks something from a fault in the stencils, which must not be a skip."""
    (folder / "probe.cpp").write_text("#include <omp.h>\nint thread() { return omp_get_thread_num(); }\n")
    try:
        _output_of([*command, f"{folder}/probe.cpp", "-o", f"{folder}/probe.so"])
    except RuntimeError as error:
        reason = str(error).strip().splitlines()[1:2]
        raise NotImplementedError(
            f"cpu/cxx needs C++17 with OpenMP; {command[0]} says: {''.join(reason)}"
        ) from None


def _output_of(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise NotImplementedError(f"there is no C++ compiler {command[0]}: install g++, or set CXX") from None
    if done.returncode:
        raise RuntimeError(f"{shlex.join(command)} failed:\n{done.stderr}")
    return done.stdout
