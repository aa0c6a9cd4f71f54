"""The horizontal operators on one tile, for Numba."""

from typing import Any

from kernelzoo._simd import helper, inlined, lanes, load, load_part, store_part, where
from kernelzoo.device import Array
from kernelzoo.weather.gtbench._numba_tiles import Fields, Layout, Tile, in_field, in_ring, in_w, prefetch
from kernelzoo.weather.gtbench._passes import HALO, Weights

Vector = Any
Offsets = tuple[int, ...]

_ALONG_X = tuple(range(-HALO, HALO + 1))


@helper
def advect(fields: Fields, layout: Layout, tile: Tile, weights: Weights, ring: Array, base: Array) -> None:
    start, centre, along_y = in_field(layout, tile, 0), in_ring(layout, tile, 0), _along_y(layout, tile)
    next_source, next_w = in_field(layout, tile, HALO + 1), in_w(layout, tile, 1)
    for k in range(layout.nz):
        for i in range(0, tile.columns, lanes(ring, 1)):
            cell, level, rest = k * layout.nx + i, k * layout.pitch + i, tile.columns - i
            prefetch(fields.source, next_source + cell)
            prefetch(fields.w, next_w + cell)
            u, v = load_part(fields.u, start + cell, rest, 1), load_part(fields.v, start + cell, rest, 1)
            loss = _upwind(_seven(ring, centre + level, _ALONG_X), weights.x * u)
            loss += _upwind(_seven(ring, level, along_y), weights.y * v)
            store_part(fields.target, start + cell, rest, load_part(base, start + cell, rest, 1) - loss)


@helper
def diffuse(fields: Fields, layout: Layout, tile: Tile, weights: Weights, ring: Array) -> None:
    start, centre, along_y = in_field(layout, tile, 0), in_ring(layout, tile, 0), _along_y(layout, tile)
    next_source, next_target = in_field(layout, tile, HALO + 1), in_field(layout, tile, 1)
    for k in range(layout.nz):
        for i in range(0, tile.columns, lanes(ring, 1)):
            cell, level = k * layout.nx + i, k * layout.pitch + i
            prefetch(fields.source, next_source + cell)
            prefetch(fields.target, next_target + cell)
            x, y = _seven(ring, centre + level, _ALONG_X), _seven(ring, level, along_y)
            gain = weights.x * (_flux(x[1:]) - _flux(x[:-1])) + weights.y * (_flux(y[1:]) - _flux(y[:-1]))
            store_part(fields.target, start + cell, tile.columns - i, x[HALO] + gain)


@inlined
def _along_y(layout: Layout, tile: Tile) -> Offsets:
    return (
        in_ring(layout, tile, -3),
        in_ring(layout, tile, -2),
        in_ring(layout, tile, -1),
        in_ring(layout, tile, 0),
        in_ring(layout, tile, 1),
        in_ring(layout, tile, 2),
        in_ring(layout, tile, 3),
    )


@inlined
def _seven(ring: Array, start: int, offsets: Offsets) -> tuple[Vector, ...]:
    return (
        load(ring, start + offsets[0], 1),
        load(ring, start + offsets[1], 1),
        load(ring, start + offsets[2], 1),
        load(ring, start + offsets[3], 1),
        load(ring, start + offsets[4], 1),
        load(ring, start + offsets[5], 1),
        load(ring, start + offsets[6], 1),
    )


@inlined
def _upwind(p: tuple[Vector, ...], speed: Vector) -> Vector:
    """A centred difference, and damping that takes the sign of the speed."""
    centred = (p[6] - p[0]) - 9 * (p[5] - p[1]) + 45 * (p[4] - p[2])
    damping = 20 * p[3] - (p[6] + p[0]) + 6 * (p[5] + p[1]) - 15 * (p[4] + p[2])
    return speed * centred + abs(speed) * damping


@inlined
def _flux(q: tuple[Vector, ...]) -> Vector:
    rise = q[3] - q[2]
    flux = 49 / 36 * rise - 5 / 36 * (q[4] - q[1]) + 1 / 90 * (q[5] - q[0])
    return where(flux * rise < 0, 0, flux)
