"""GTBench for OpenCL and CUDA. A GPU's work item owns a column, and a CPU's owns whole planes."""

from typing import Any

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch
from kernelzoo.weather.gtbench._columns import factor_diffusion, negligible
from kernelzoo.weather.gtbench._passes import ADVECTION, Operator, Pass

_MOST_PER_PLANE = 2**31 - 1
# A GPU's group is a warp across and several rows deep, so that the rows share their neighbours.
_ACROSS, _ROWS, _LEVELS = 32, 4, 4
_STRIP = 16  # vectors of columns that a CPU solves side by side


class Kernels:
    def __init__(
        self, device: Device, q: Array, velocity: dict[str, Array], arithmetic: np.dtype[Any]
    ) -> None:
        ny, nz, nx = q.shape
        if (nz + 1) * nx > _MOST_PER_PLANE:
            raise ValueError(f"the domain is {nx}x{ny}x{nz}; nx * (nz + 1) must be below 2^31")
        layout = _Columns if device.is_gpu else _Planes
        self.bind = layout(device, q, [velocity.get(name, q) for name in "uvw"], arithmetic).bind


def _build(device: Device, q: Array, arithmetic: np.dtype[Any], *names: str, **constants: int) -> Any:
    source = "".join(_program.read(__package__, name) for name in ("fields.h", "formulas.h", *names))
    return _program.build(device, arithmetic, source, STORED_BYTES=q.dtype.itemsize, **constants)


class _Planes:
    def __init__(self, device: Device, q: Array, velocity: list[Array], arithmetic: np.dtype[Any]) -> None:
        ny, nz, nx = q.shape
        lanes = _program.lanes(device, arithmetic)
        constants = {"STRIP": _STRIP, "WHOLE_VECTORS": nx % lanes == 0, **Operator.__members__}
        self._program = _build(device, q, arithmetic, "planes.cl", **constants)
        self._device, self._velocity, self._arithmetic = device, velocity, arithmetic
        self._groups, self._parts = min(device.compute_units, ny), min(_STRIP, ceil_div(nx, lanes))
        self._rows = device.empty((self._groups, nz, self._parts, 3, lanes), arithmetic)

    def bind(self, each: Pass) -> list[Launch]:
        ny, nz, nx = each.target.shape
        x, y, z, mixing = each.weights
        factors = self._device.upload(factor_diffusion(float(mixing), nz, self._arithmetic))
        fields = (each.source, each.base, each.target, *self._velocity)
        constants = (x, y, z, factors, negligible(self._arithmetic))
        sizes = map(np.int32, (self._groups, self._parts, nx, ny, nz))
        arguments = (np.int32(each.operators), *fields, *constants, self._rows, *sizes)
        return [self._device.launcher(self._program, "run_pass", (self._groups,), (1,), arguments)]


class _Columns:
    def __init__(self, device: Device, q: Array, velocity: list[Array], arithmetic: np.dtype[Any]) -> None:
        ny, nz, nx = q.shape
        chunk = 32 // arithmetic.itemsize
        sources = ("columns.h", "horizontal.cl", "vertical.cl")
        self._program = _build(
            device, q, arithmetic, *sources, ACROSS=_ACROSS, ROWS=_ROWS, LEVELS=_LEVELS, CHUNK=chunk
        )
        self._device, self._velocity = device, velocity
        self._column_groups = ceil_div(nx, _ACROSS) * ceil_div(ny, _ROWS)
        self._cell_groups = self._column_groups * ceil_div(nz, _LEVELS)
        self._checkpoints = device.empty((ny, 3 * ceil_div(nz, chunk), nx), arithmetic)
        self._size = tuple(map(np.int32, (nx, ny, nz)))
        self._tiny = negligible(arithmetic)

    def bind(self, each: Pass) -> list[Launch]:
        u, v, w = self._velocity
        x, y, z, mixing = each.weights
        fields = (each.source, each.base, each.target)
        kernels = []
        if Operator.HDIFF in each.operators:
            kernels.append(self._on_cells("diffuse_horizontally", each.source, each.target, x, y))
        elif ADVECTION in each.operators:
            kernels.append(self._on_columns("advect", *fields, u, v, w, x, y, z))
        elif Operator.HADV in each.operators:
            kernels.append(self._on_cells("advect_horizontally", *fields, u, v, x, y))
        elif Operator.VADV in each.operators:
            kernels.append(self._on_columns("advect_vertically", *fields, w, z))
        if Operator.VDIFF in each.operators:
            so_far = each.target if kernels else each.source
            kernels.append(self._on_columns("diffuse_vertically", so_far, each.target, mixing))
        return kernels

    def _on_cells(self, name: str, *arguments: Any) -> Launch:
        return self._launcher(name, self._cell_groups, arguments)

    def _on_columns(self, name: str, *arguments: Any) -> Launch:
        return self._launcher(name, self._column_groups, (*arguments, self._checkpoints, self._tiny))

    def _launcher(self, name: str, groups: int, arguments: tuple[Any, ...]) -> Launch:
        return self._device.launcher(
            self._program, name, (groups,), (_ACROSS * _ROWS,), (*arguments, *self._size)
        )
