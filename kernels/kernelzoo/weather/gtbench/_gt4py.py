"""GTBench's full step for GT4Py. Its fields have halos, so a solve copies `q` in first and `out` out last."""

import hashlib
import os
import shutil
from contextlib import chdir
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from gt4py import storage
from gt4py.cartesian import backend as backends
from gt4py.cartesian import gtscript
from llvmlite.binding import get_host_cpu_features, get_host_cpu_name

from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch
from kernelzoo.weather.gtbench import _gt4py_stencils as stencils
from kernelzoo.weather.gtbench._columns import negligible
from kernelzoo.weather.gtbench._passes import HALO, Operator, Pass, Scheme, Solve
from kernelzoo.weather.gtbench._problem import Problem
from kernelzoo.weather.gtbench._toolchain import cache_folder, keep_the_latest, toolchain_variables

_KEPT_SETS = 4  # of builds: two commits, in two environments
# By the kind of device: GT4Py's name for that, the variable that chooses a back end, and the usual one.
_BACKENDS = {
    "cpu": ("cpu", "KERNELZOO_GT4PY_BACKEND", "gt:cpu_ifirst"),
    "cuda": ("gpu", "KERNELZOO_GT4PY_GPU_BACKEND", "gt:gpu"),
}
# On the whole domain at once, the vertical stencils' temporaries would take thirteen fields.
_SLABS, _SLAB_CELLS = 16, 2**16
_INNER = np.s_[HALO:-HALO, HALO:-HALO]
_PLANES = ("bottom_constant", "bottom_of_next", "bottom_of_top", "x_top")


def solve(device: Device, problem: Problem, scheme: Scheme, backend: str | None, validates: bool) -> Solve:
    if problem.case != "advdiff":
        raise NotImplementedError(
            f"gtbench has no {device.kind}/gt4py variant of {problem.case}; it has advdiff"
        )
    kernels = _Kernels(device, problem, scheme.arithmetic, _checked(device.kind, backend), validates)
    q, out = kernels.allocate(), kernels.allocate()
    steps = list(scheme.schedule(kernels.bind, problem.steps, q, q, out, kernels.allocate, spare=q).steps)
    steps[0] = Solve([*kernels.copies_in, partial(device.xp.copyto, q[_INNER], _as_xyz(problem.q)), steps[0]])
    steps[-1] = Solve([steps[-1], partial(device.xp.copyto, _as_xyz(problem.out), out[_INNER])])
    return Solve(steps)


class _Kernels:
    def __init__(
        self, device: Device, problem: Problem, arithmetic: np.dtype[Any], backend: str, validates: bool
    ) -> None:
        self._backend, self._validates, self._dtype = backend, validates, problem.q.dtype
        self._is_gpu = device.is_gpu
        self._stencils = _compile(backend, self._dtype, arithmetic)
        self._domain = nx, ny, _ = _as_xyz(problem.q).shape
        self._shared = {
            name: storage.zeros((nx, ny), arithmetic, backend=backend, dimensions=("I", "J"))
            for name in _PLANES
        }
        self._shared["tiny"] = negligible(arithmetic)
        self.copies_in: list[Launch] = []
        # Compiled stencils take any strides, so long as their own innermost axis is contiguous.
        x_is_innermost = (
            np.argmax(backends.from_name(backend).storage_info["layout_map"](("I", "J", "K"))) == 0
        )
        for name, component in problem.velocity.items():
            self._shared[name] = view = _as_xyz(component)
            if not x_is_innermost:
                self._shared[name] = storage.empty(view.shape, view.dtype, backend=backend)
                self.copies_in.append(partial(device.xp.copyto, self._shared[name], view))

    def allocate(self) -> Array:
        nx, ny, nz = self._domain
        shape = (nx + 2 * HALO, ny + 2 * HALO, nz)
        return storage.zeros(shape, self._dtype, backend=self._backend, aligned_index=(HALO, HALO, 0))

    def bind(self, each: Pass) -> list[Launch]:
        wx, wy, wz, mixing = each.weights
        kernels: list[Launch] = [partial(_fill_halos, each.source)]
        if each.operators == Operator.HDIFF:
            return [*kernels, self._call(Operator.HDIFF, q=each.source, target=each.target, wx=wx, wy=wy)]

        def vertical(operator: Operator, p: Array, base: Array, target: Array) -> Launch:
            fields = {"p": p, "p_bottom": p[..., 0], "p_top": p[..., -1], "base": base, "target": target}
            return self._call(operator, **fields, **self._shared, wx=wx, wy=wy, wz=wz, mixing=mixing)

        kernels.append(vertical(Operator.VADV, each.source, each.base, each.target))
        if Operator.VDIFF in each.operators:
            kernels.append(vertical(Operator.VDIFF, each.target, each.target, each.target))
        return kernels

    def _call(self, operator: Operator, **arguments: Any) -> Launch:
        nx, ny, nz = self._domain
        stencil, calls = self._stencils[operator], []
        is_whole = operator == Operator.HDIFF or self._is_gpu  # which needs all the columns to fill it
        rows = ny if is_whole else max(ceil_div(ny, _SLABS), ceil_div(_SLAB_CELLS, nx * nz))
        for first in range(0, ny, rows):
            halos = {name: 0 if name in self._shared else HALO for name in stencil.field_info}
            origin = {name: (halo, halo + first, 0)[: arguments[name].ndim] for name, halo in halos.items()}
            extent = {"origin": origin, "domain": (nx, min(rows, ny - first), nz)}
            if self._validates:
                calls.append(partial(stencil, **arguments, **extent, validate_args=True))
            else:
                calls.append(partial(stencil.freeze(**extent), **arguments))
        return Solve(calls)


def _checked(kind: str, backend: str | None) -> str:
    place, variable, usual = _BACKENDS[kind]
    backend = backend or os.environ.get(variable) or usual
    known = [
        name for name in backends.REGISTRY.names if backends.from_name(name).storage_info["device"] == place
    ]
    if backend not in known:
        raise ValueError(f"unknown GT4Py back end {backend!r}; choose from: {', '.join(sorted(known))}")
    toolkit = os.environ.get("CUDA_HOME", os.environ.get("CUDA_PATH", "/usr/local/cuda"))  # as GT4Py looks
    if kind == "cuda" and not Path(toolkit, "bin/nvcc").exists():
        raise NotImplementedError(f"GT4Py needs nvcc, and {toolkit}/bin has none: set CUDA_HOME to a toolkit")
    return backend


@cache
def _compile(backend: str, stored: np.dtype[Any], arithmetic: np.dtype[Any]) -> dict[Operator, Any]:
    # GT4Py would otherwise keep its builds in the working directory, which a worker throws away.
    root = Path(os.environ.get("GT_CACHE_ROOT") or cache_folder()).resolve()
    builds = root / "gt4py-builds"
    (build_dir := builds / _conditions()).mkdir(parents=True, exist_ok=True)
    os.utime(build_dir)
    keep_the_latest(builds.iterdir(), _KEPT_SETS)
    options: dict[str, Any] = {
        "dtypes": {"stored": stored.type, "real": arithmetic.type},
        "literal_float_precision": 8 * arithmetic.itemsize,
        "cache_settings": {"root_path": str(builds), "dir_name": build_dir.name},
        "format_source": False,
    }
    if "device_sync" in backends.from_name(backend).options:
        options["device_sync"] = False  # a launch does not wait
    elif "extra_opt_flags" in backends.from_name(backend).options:
        options["extra_opt_flags"] = "-march=native"
    build: Any = partial(gtscript.stencil, backend, **options)
    with chdir(root):  # it builds with setuptools, which would take the working directory for its project
        return {
            Operator.HDIFF: build(stencils.diffuse_horizontally),
            Operator.VADV: build(stencils.step_vertically, externals={"ADVECTS": True}),
            Operator.VDIFF: build(stencils.step_vertically, externals={"ADVECTS": False}),
        }


def _conditions() -> str:
    """GT4Py's own key covers only a stencil and its options."""
    named = [*os.environ.get("CXX", "").split()[:1], "c++", "g++", "nvcc"]
    compilers = [Path(program).stat().st_mtime_ns for program in map(shutil.which, named) if program]
    versions = [version(name) for name in ("gt4py", "gridtools-cpp", "numpy")]
    processor = get_host_cpu_name(), get_host_cpu_features().flatten()
    facts = Path(stencils.__file__).read_bytes(), compilers, versions, processor, toolchain_variables()
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:12]


def _as_xyz(field: Array) -> Array:
    return field.transpose(2, 0, 1)


def _fill_halos(field: Array) -> None:
    for view in (field[:, HALO:-HALO], field[HALO:-HALO].swapaxes(0, 1)):
        view[:HALO] = view[-2 * HALO : -HALO]
        view[-HALO:] = view[HALO : 2 * HALO]
