"""The vertical operators for Numba, on one (z, x) plane. `_columns.py` describes the solver.

A strip of columns is solved at a time, with its eliminated rows in the first-level cache. The processor
cannot foresee such strided reads, so meanwhile the next plane is prefetched, in the order of its addresses.
"""

from typing import Any

from kernelzoo._simd import helper, inlined, lanes, load, load_part, store, store_part, where, zeros
from kernelzoo.device import Array
from kernelzoo.weather.gtbench._numba_prefetch import prefetch

Vector = Any

# Registers of columns that are solved side by side: one alone would wait for its own division.
STRIP = 2


@helper
def advect(
    p: Array, base: Array, target: Array, w: Array, weight: float, tiny: float, rows: Array, j: int
) -> None:
    _, nz, nx = p.shape
    strip, top, plane = lanes(rows, STRIP), nz - 1, nz * nx
    for i in range(0, nx, strip):
        start, w_start, rest = j * plane + i, j * (plane + nx) + i, nx - i
        ahead, w_ahead = (j + 1) * plane + i * nz, (j + 1) * (plane + nx) + i * (nz + 1)
        constant = of_next = bottom_constant = bottom_of_top = zeros(rows, STRIP)
        of_top = bottom_of_next = constant + 1
        here = load_part(p, start, rest, STRIP)
        rise = top_rise = here - load_part(p, start + top * nx, rest, STRIP)
        below = weight * load_part(w, w_start, rest, STRIP)
        for k in range(top):
            _prefetch_strip(p, ahead + k * strip)
            _prefetch_strip(w, w_ahead + k * strip)
            _prefetch_strip(base, ahead + k * strip)
            lift = weight * load_part(w, w_start + (k + 1) * nx, rest, STRIP)  # minus `above`
            upper = load_part(p, start + (k + 1) * nx, rest, STRIP)
            lower_rise, rise, here = rise, upper - here, upper
            inverse = 1 / (1 + below - lift - below * of_next)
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
        _prefetch_strip(p, ahead + top * strip)
        _prefetch_strip(base, ahead + top * strip)
        _prefetch_strip(w, w_ahead + top * strip)
        _prefetch_strip(w, w_ahead + nz * strip)
        lift = weight * load_part(w, w_start + nz * nx, rest, STRIP)
        pivot = 1 + below * (1 - of_next - of_top) - lift * (1 - bottom_of_next - bottom_of_top)
        x = x_top = (below * (constant - rise) - lift * (top_rise + bottom_constant)) / pivot
        _add_twice(base, target, start + top * nx, rest, x)
        for k in range(top - 1, -1, -1):
            _prefetch_strip(target, ahead + (top - 1 - k) * strip)
            known = load(rows, 3 * k * strip, STRIP) + load(rows, (3 * k + 2) * strip, STRIP) * x_top
            x = known + load(rows, (3 * k + 1) * strip, STRIP) * x
            _add_twice(base, target, start + k * nx, rest, x)


@helper
def diffuse(q: Array, target: Array, factors: Array, rows: Array, j: int) -> None:
    _, nz, nx = q.shape
    strip, top, plane = lanes(rows, STRIP), nz - 1, nz * nx
    for i in range(0, nx, strip):
        start, ahead, rest = j * plane + i, (j + 1) * plane + i * nz, nx - i
        constant = bottom_constant = zeros(rows, STRIP)
        here = load_part(q, start, rest, STRIP)
        rise = top_rise = here - load_part(q, start + top * nx, rest, STRIP)
        for k in range(top):
            _prefetch_strip(q, ahead + k * strip)
            upper = load_part(q, start + (k + 1) * nx, rest, STRIP)
            lower_rise, rise, here = rise, upper - here, upper
            constant = factors[k, 0] * constant + factors[k, 0] * (rise - lower_rise)
            bottom_constant += factors[k, 2] * constant
            store(rows, k * strip, constant)
        x = x_top = factors[top, 0] * (top_rise - rise + constant + bottom_constant)
        _add_twice(q, target, start + top * nx, rest, x)
        for k in range(top - 1, -1, -1):
            _prefetch_strip(target, ahead + (top - 1 - k) * strip)
            x = load(rows, k * strip, STRIP) + factors[k, 1] * x_top + factors[k, 0] * x
            _add_twice(q, target, start + k * nx, rest, x)


@inlined
def _prefetch_strip(field: Array, start: int) -> None:
    prefetch(field, start)
    prefetch(field, start + lanes(field, 1))


@inlined
def _flushed(weight: Vector, tiny: float) -> Vector:
    return where(abs(weight) < tiny, 0, weight)


@inlined
def _add_twice(base: Array, target: Array, start: int, count: int, x: Vector) -> None:
    store_part(target, start, count, load_part(base, start, count, STRIP) + 2 * x)
