"""GTBench for Numba. Each thread walks along y, and finishes a whole pass on one (z, x) tile at a time.

The seven tiles of the source that the horizontal stencils reach are copied, with their halos, into a ring.
There they are contiguous and aligned, so they stay in the second-level cache whatever the domain's width.
"""

from functools import partial
from typing import Any

import numpy as np
from numba import njit, prange

from kernelzoo._geometry import LINE_BYTES, ceil_div, round_up
from kernelzoo._simd import REGISTER_BYTES, helper
from kernelzoo.device import Array, Device, Launch
from kernelzoo.weather.gtbench import _numba_horizontal as horizontal
from kernelzoo.weather.gtbench import _numba_vertical as vertical
from kernelzoo.weather.gtbench._columns import factor_diffusion, negligible
from kernelzoo.weather.gtbench._numba_tiles import RING, STRIP, Fields, Layout, Tile, fill_ring
from kernelzoo.weather.gtbench._passes import HALO, Operator, Pass, Weights

_HDIFF, _HADV, _VADV, _VDIFF = map(int, Operator)
_TILE_BYTES = 32 * 2**10


class Kernels:
    def __init__(self, device: Device, q: Array, velocity: dict[str, Array], arithmetic: np.dtype[Any]) -> None:
        ny, nz, nx = q.shape
        strip, line = STRIP * REGISTER_BYTES // q.itemsize, LINE_BYTES // q.itemsize
        strips = ceil_div(nx, strip)
        tiles = ceil_div(strips, max(2, _TILE_BYTES // (nz * strip * q.itemsize)))
        width = ceil_div(strips, tiles) * strip
        self._layout = Layout(nx, ny, nz, width, pitch=round_up(width, line) + line, margin=line)
        threads = min(device.compute_units, ny)
        self._rings = device.empty((threads, RING * nz * self._layout.pitch + line), q.dtype)
        self._rings.fill(0)  # lanes past a tile's end are computed too, and must not meet subnormals
        self._rows = device.empty((threads, 3 * nz * strip), q.dtype)
        self._velocity = [velocity.get(name, q) for name in "uvw"]

    def bind(self, each: Pass) -> list[Launch]:
        dtype = each.target.dtype
        fields = Fields(each.source, each.base, each.target, *self._velocity)
        factors = factor_diffusion(float(each.weights.mixing), self._layout.nz, dtype)
        constants = (self._layout, each.weights, factors, negligible(dtype))
        return [partial(_pass, int(each.operators), *fields, *constants, self._rings, self._rows)]


@njit(parallel=True, cache=True)
def _pass(operators, source, base, target, u, v, w, layout, weights, factors, tiny, rings, rows) -> None:
    threads, ny = len(rings), layout.ny
    for thread in prange(threads):
        share = np.int64(thread)
        first, end = ny * share // threads, ny * (share + 1) // threads
        fields = Fields(source, base, target, u, v, w)
        _walk(operators, fields, layout, weights, factors, tiny, rings[share], rows[share], first, end)


@helper
def _walk(operators, fields, layout, weights, factors, tiny, ring, rows, first, end) -> None:
    has_stencil = operators & (_HDIFF | _HADV)
    for left in range(0, layout.nx, layout.width):
        count = min(layout.width, layout.nx - left)
        for j in range(first - 2 * HALO if has_stencil else first, end):
            if has_stencil:
                fill_ring(ring, fields.source, layout, Tile(j + HALO, left, count))
            if j < first:
                continue
            tile, so_far = Tile(j, left, count), fields.base
            if operators & _VADV:
                vertical.advect(fields, layout, tile, weights.z, tiny, rows)
                so_far = fields.target
            if operators & _HADV:
                horizontal.advect(fields, layout, tile, weights, ring, so_far)
                so_far = fields.target
            if operators & _HDIFF:
                horizontal.diffuse(fields, layout, tile, weights, ring)
                so_far = fields.target
            if operators & _VDIFF:
                vertical.diffuse(so_far, fields.target, layout, tile, factors, rows)
