"""GTBench for Numba. Each thread owns a range of y, and takes it through a whole pass without a barrier."""

from functools import partial
from typing import Any

import numpy as np
from numba import njit, prange

from kernelzoo._geometry import LINE_BYTES, ceil_div, round_up
from kernelzoo._simd import REGISTER_BYTES
from kernelzoo.device import Array, Device, Launch
from kernelzoo.weather.gtbench import _numba_horizontal as horizontal
from kernelzoo.weather.gtbench import _numba_vertical as vertical
from kernelzoo.weather.gtbench._columns import factor_diffusion, negligible
from kernelzoo.weather.gtbench._passes import Operator, Pass

_HDIFF, _HADV, _VADV, _VDIFF = map(int, Operator)
# Of a band's row. Its ring, and the next row of five fields, then take a quarter of a 1 MiB cache.
_BAND_BYTES = 16 * 2**10


class Kernels:
    def __init__(
        self, device: Device, q: Array, velocity: dict[str, Array], arithmetic: np.dtype[Any]
    ) -> None:
        ny, nz, nx = q.shape
        threads, line = min(device.compute_units, ny), LINE_BYTES // q.itemsize
        depth = ceil_div(nz, ceil_div(nz * nx * q.itemsize, _BAND_BYTES))
        pitch = round_up(nx, line) + 2 * line
        self._rings = device.empty((threads, horizontal.RING, depth, pitch), q.dtype)
        self._rings.fill(0)  # lanes past a row's end are computed too, and must not meet subnormals
        self._rows = device.empty((threads, 3 * nz * vertical.STRIP * REGISTER_BYTES // q.itemsize), q.dtype)
        self._velocity = [velocity.get(name, q) for name in "uvw"]

    def bind(self, each: Pass) -> list[Launch]:
        dtype, nz = each.target.dtype, each.target.shape[1]
        fields = (each.source, each.base, each.target, *self._velocity)
        wx, wy, wz, mixing = each.weights  # Numba is slow to find the type of a named tuple
        constants = (wx, wy, wz, factor_diffusion(float(mixing), nz, dtype), negligible(dtype))
        return [partial(_pass, int(each.operators), *fields, *constants, self._rings, self._rows)]


# Outside kernelwatch, Numba's cache notices edits of this file alone, and not of the operators' modules.
@njit(parallel=True, cache=True)
def _pass(
    operators: int,
    source: Array,
    base: Array,
    target: Array,
    u: Array,
    v: Array,
    w: Array,
    wx: float,
    wy: float,
    wz: float,
    factors: Array,
    tiny: float,
    rings: Array,
    rows: Array,
) -> None:
    threads, ny = len(rings), len(source)
    for thread in prange(threads):
        share = np.int64(thread)
        first, end = ny * share // threads, ny * (share + 1) // threads
        is_horizontal, advects = operators & (_HDIFF | _HADV) != 0, operators & _HADV != 0
        if is_horizontal:
            horizontal.step(advects, source, base, target, u, v, wx, wy, rings[share], first, end)
        for j in range(first, end):
            so_far = target if is_horizontal else base
            if operators & _VADV:
                vertical.advect(source, so_far, target, w, wz, tiny, rows[share], j)
                so_far = target
            if operators & _VDIFF:
                vertical.diffuse(so_far, target, factors, rows[share], j)
