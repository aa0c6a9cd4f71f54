"""GTBench for NumPy and CuPy. It works on slabs of rows, so that its temporaries stay small."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch
from kernelzoo.weather.gtbench._passes import HALO, Operator, Pass, Weights

# A CPU's horizontal temporaries stay in its cache at this size, and smaller slabs only add calls.
_SLAB_CELLS = 2**16
# The horizontal operators hold about ten temporaries, and the vertical ones three.
_HORIZONTAL_SLABS, _VERTICAL_SLABS = 12, 2

Faces = Callable[[int], Array]


class Kernels:
    def __init__(
        self, device: Device, q: Array, velocity: dict[str, Array], arithmetic: np.dtype[Any]
    ) -> None:
        self._xp, self._velocity, self._arithmetic = device.xp, velocity, arithmetic
        ny, nz, nx = q.shape
        least = ceil_div(_SLAB_CELLS, nz * nx)
        rows = max(least, ny // _HORIZONTAL_SLABS) if device.is_gpu else least
        self._horizontal_slabs = [
            (slab, device.upload(np.arange(slab.start - HALO, slab.stop + HALO) % ny))
            for slab in _slabs(ny, rows)
        ]
        self._vertical_slabs = _slabs(ny, max(least, ceil_div(ny, _VERTICAL_SLABS)))

    def bind(self, each: Pass) -> list[Launch]:
        kernels: list[Launch] = []
        base = each.base
        for operator, kernel in (
            (Operator.HDIFF, self._diffuse_horizontally),
            (Operator.HADV, self._advect_horizontally),
            (Operator.VADV, self._advect_vertically),
            (Operator.VDIFF, self._diffuse_vertically),
        ):
            if operator in each.operators:
                kernels.append(partial(kernel, each.source, base, each.target, each.weights))
                base = each.target
        return kernels

    def _diffuse_horizontally(self, source: Array, base: Array, target: Array, weights: Weights) -> None:
        for slab, rows in self._horizontal_slabs:
            along_x, along_y = self._with_halos(source, slab, rows)
            increment = weights.x * _flux_difference(along_x.swapaxes(0, 2)).swapaxes(0, 2)
            increment += weights.y * _flux_difference(along_y)
            self._xp.add(base[slab], increment, out=target[slab])

    def _advect_horizontally(self, source: Array, base: Array, target: Array, weights: Weights) -> None:
        u, v = self._velocity["u"], self._velocity["v"]
        for slab, rows in self._horizontal_slabs:
            along_x, along_y = self._with_halos(source, slab, rows)
            loss = _upwind(along_x.swapaxes(0, 2), weights.x * u[slab].swapaxes(0, 2)).swapaxes(0, 2)
            loss += _upwind(along_y, weights.y * v[slab])
            self._xp.subtract(base[slab], loss, out=target[slab])

    def _advect_vertically(self, source: Array, base: Array, target: Array, weights: Weights) -> None:
        for slab in self._vertical_slabs:
            w = self._velocity["w"][slab]
            self._solve_columns(source[slab], base[slab], target[slab], partial(_carried, weights.z, w), -1)

    def _diffuse_vertically(self, source: Array, base: Array, target: Array, weights: Weights) -> None:
        # The coefficients are scalars here, so the matrix is factored once and not once a column.
        for slab in self._vertical_slabs:
            self._solve_columns(base[slab], base[slab], target[slab], lambda k: weights.mixing, 1)

    def _with_halos(self, field: Array, slab: slice, rows: Array) -> tuple[Array, Array]:
        interior = field[slab]
        along_x = self._xp.concatenate((interior[..., -HALO:], interior, interior[..., :HALO]), axis=2)
        is_inside = slab.start >= HALO and slab.stop + HALO <= len(field)
        along_y = field[slab.start - HALO : slab.stop + HALO] if is_inside else field[rows]
        return along_x.astype(self._arithmetic, copy=False), along_y.astype(self._arithmetic, copy=False)

    def _solve_columns(self, p: Array, base: Array, target: Array, face: Faces, sign: int) -> None:
        """See `_columns.py`. Row k has `face(k)` as `below`, and `sign * face(k + 1)` as `above`."""
        top = p.shape[1] - 1
        one, zero = self._arithmetic.type(1), self._arithmetic.type(0)
        constant, of_next, of_top = zero, zero, one
        bottom_constant, bottom_of_next, bottom_of_top = zero, one, zero
        rows = []
        upper_face, rise = face(0), p[:, 0] - p[:, top]
        for k in range(top + 1):
            below, lower_rise = upper_face, rise
            upper_face, rise = face(k + 1), p[:, (k + 1) % (top + 1)] - p[:, k]
            above = upper_face if sign > 0 else -upper_face
            right = above * rise + below * (constant - lower_rise)
            pivot = 1 + above + below * (1 - of_next)
            if k < top:
                inverse = 1 / pivot
                constant, of_next, of_top = right * inverse, above * inverse, below * inverse * of_top
                rows.append((constant, of_next, of_top))
                bottom_constant = bottom_constant + bottom_of_next * constant
                bottom_of_top = bottom_of_top + bottom_of_next * of_top
                bottom_of_next = bottom_of_next * of_next
        pivot = pivot - below * of_top - above * (bottom_of_next + bottom_of_top)
        x = x_top = (right + above * bottom_constant) / pivot
        for k in range(top, -1, -1):
            if k < top:
                constant, of_next, of_top = rows.pop()
                x = constant + of_next * x + of_top * x_top
            self._xp.add(base[:, k], 2 * x, out=target[:, k])


def _slabs(ny: int, rows: int) -> list[slice]:
    return [slice(first, min(first + rows, ny)) for first in range(0, ny, rows)]


def _carried(weight: Any, w: Array, k: int) -> Array:
    return weight * w[:, k]


def _flux_difference(q: Array) -> Array:
    """Along the first axis, which has halos."""
    rise = q[3:-2] - q[2:-3]
    flux = 49 / 36 * rise - 5 / 36 * (q[4:-1] - q[1:-4]) + 1 / 90 * (q[5:] - q[:-5])
    # The product of the two could underflow. Zeroing bits is quicker than `where`, and makes no NaN of inf.
    bits = flux.view(f"i{flux.itemsize}")
    bits *= ~((flux < 0) & (rise > 0) | (flux > 0) & (rise < 0))
    return flux[1:] - flux[:-1]


def _upwind(p: Array, speed: Array) -> Array:
    """Along the first axis, which has halos: a centred difference, and damping with the speed's sign."""
    at = [p[start : len(p) - 2 * HALO + start] for start in range(2 * HALO + 1)]
    centred = 45 * (at[4] - at[2]) - 9 * (at[5] - at[1]) + (at[6] - at[0])
    damping = 20 * at[3] - 15 * (at[4] + at[2]) + 6 * (at[5] + at[1]) - (at[6] + at[0])
    return speed * centred + abs(speed) * damping
