"""The vertical operators on one tile, for Numba. `_columns.py` describes the solver."""

from typing import Any

from kernelzoo._geometry import LINE_BYTES
from kernelzoo._simd import helper, inlined, lanes, load, load_part, store, store_part, where, zeros
from kernelzoo.device import Array
from kernelzoo.weather.gtbench._numba_tiles import STRIP, Fields, Layout, Tile, in_field, in_w, prefetch

Vector = Any


@helper
def advect(fields: Fields, layout: Layout, tile: Tile, weight: float, tiny: float, rows: Array) -> None:
    p, strip, nx, top = fields.source, lanes(rows, STRIP), layout.nx, layout.nz - 1
    line = lanes(rows, 1)
    for i in range(0, tile.columns, strip):
        start, w_start, rest = in_field(layout, tile, 0) + i, in_w(layout, tile, 0) + i, tile.columns - i
        constant = of_next = bottom_constant = bottom_of_top = zeros(rows, STRIP)
        of_top = bottom_of_next = constant + 1
        here = load_part(p, start, rest, STRIP)
        rise = top_rise = here - load_part(p, start + top * nx, rest, STRIP)
        below = weight * load_part(fields.w, w_start, rest, STRIP)
        ahead = in_field(layout, tile, 0)
        for k in range(top):
            cell = start + k * nx
            prefetch(fields.u, cell); prefetch(fields.u, cell + line)
            prefetch(fields.v, cell); prefetch(fields.v, cell + line)
            prefetch(fields.base, cell); prefetch(fields.base, cell + line)
            prefetch(fields.target, cell); prefetch(fields.target, cell + line)
            lift = weight * load_part(fields.w, w_start + (k + 1) * nx, rest, STRIP)  # minus `above`
            upper = load_part(p, start + (k + 1) * nx, rest, STRIP)
            lower_rise, rise, here = rise, upper - here, upper
            inverse = -1 / (below * of_next + (lift - below - 1))
            constant = (below * (constant - lower_rise) - lift * rise) * inverse
            of_next = (0 - lift) * inverse
            of_top = _flushed(below * inverse * of_top, tiny)
            store(rows, 3 * k * strip, constant)
            store(rows, (3 * k + 1) * strip, of_next)
            store(rows, (3 * k + 2) * strip, of_top)
            bottom_constant += bottom_of_next * constant
            bottom_of_top += bottom_of_next * of_top
            bottom_of_next = _flushed(bottom_of_next * of_next, tiny)
            below = lift
        lift = weight * load_part(fields.w, w_start + (top + 1) * nx, rest, STRIP)
        pivot = 1 + below * (1 - of_next - of_top) - lift * (1 - bottom_of_next - bottom_of_top)
        x = x_top = (below * (constant - rise) - lift * (top_rise + bottom_constant)) / pivot
        _add_twice(fields.base, fields.target, start + top * nx, rest, x)
        for k in range(top - 1, -1, -1):
            known = load(rows, 3 * k * strip, STRIP) + load(rows, (3 * k + 2) * strip, STRIP) * x_top
            x = known + load(rows, (3 * k + 1) * strip, STRIP) * x
            _add_twice(fields.base, fields.target, start + k * nx, rest, x)


@helper
def diffuse(q: Array, target: Array, layout: Layout, tile: Tile, factors: Array, rows: Array) -> None:
    strip, nx, top = lanes(rows, STRIP), layout.nx, layout.nz - 1
    for i in range(0, tile.columns, strip):
        start, rest = in_field(layout, tile, 0) + i, tile.columns - i
        constant = bottom_constant = zeros(rows, STRIP)
        here = load_part(q, start, rest, STRIP)
        rise = top_rise = here - load_part(q, start + top * nx, rest, STRIP)
        for k in range(top):
            upper = load_part(q, start + (k + 1) * nx, rest, STRIP)
            lower_rise, rise, here = rise, upper - here, upper
            constant = factors[k, 0] * constant + factors[k, 0] * (rise - lower_rise)
            bottom_constant += factors[k, 2] * constant
            store(rows, k * strip, constant)
        x = x_top = factors[top, 0] * (top_rise - rise + constant + bottom_constant)
        _add_twice(q, target, start + top * nx, rest, x)
        for k in range(top - 1, -1, -1):
            x = load(rows, k * strip, STRIP) + factors[k, 1] * x_top + factors[k, 0] * x
            _add_twice(q, target, start + k * nx, rest, x)


@inlined
def _flushed(weight: Vector, tiny: float) -> Vector:
    return where(abs(weight) < tiny, 0, weight)


@inlined
def _add_twice(base: Array, target: Array, start: int, count: int, x: Vector) -> None:
    store_part(target, start, count, load_part(base, start, count, STRIP) + 2 * x)
