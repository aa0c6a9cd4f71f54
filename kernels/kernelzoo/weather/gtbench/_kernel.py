"""GTBench for OpenCL and CUDA."""

from typing import Any

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch
from kernelzoo.weather.gtbench._columns import negligible
from kernelzoo.weather.gtbench._passes import ADVECTION, Operator, Pass

_SOURCES = ("fields.h", "horizontal.cl", "vertical.cl")
_MOST_PER_PLANE = 2**31 - 1


class Kernels:
    def __init__(
        self, device: Device, q: Array, velocity: dict[str, Array], arithmetic: np.dtype[Any]
    ) -> None:
        ny, nz, nx = q.shape
        if (nz + 1) * nx > _MOST_PER_PLANE:
            raise ValueError(f"the domain is {nx}x{ny}x{nz}; nx * (nz + 1) must be below 2^31")
        # A GPU's group is a warp across and several rows deep, so that the rows share their neighbours.
        across, rows, levels = (32, 4, 4) if device.is_gpu else (1, 1, 4)
        chunk = 32 // arithmetic.itemsize if device.is_gpu else 8
        self._program = _program.build(
            device,
            arithmetic,
            "".join(_program.read(__package__, name) for name in _SOURCES),
            STORED_BYTES=q.dtype.itemsize,
            ACROSS=across,
            ROWS=rows,
            LEVELS=levels,
            CHUNK=chunk,
        )
        self._device, self._items = device, across * rows
        self._column_groups = ceil_div(nx, across * _program.lanes(device, arithmetic)) * ceil_div(ny, rows)
        self._cell_groups = self._column_groups * ceil_div(nz, levels)
        self._checkpoints = device.empty((ny, 3 * ceil_div(nz, chunk), nx), arithmetic)
        self._velocity = [velocity.get(name, q) for name in "uvw"]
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
            self._program, name, (groups,), (self._items,), (*arguments, *self._size)
        )
