"""The horizontal operators for Numba.

A thread takes a band of levels, and walks along y. It copies each row of the band, with its halos, into a
ring of seven, which stays in the cache. So every field is read once, in long contiguous stretches.
"""

import math
from typing import Any

from kernelzoo._simd import helper, inlined, lanes, load, load_part, store, store_part, where
from kernelzoo.device import Array
from kernelzoo.weather.gtbench._numba_prefetch import prefetch
from kernelzoo.weather.gtbench._passes import HALO

Vector = Any
Offsets = tuple[int, ...]

RING = 2 * HALO + 1
_ALONG_X = tuple(range(-HALO, HALO + 1))


@helper
def step(
    advects: bool,
    source: Array,
    base: Array,
    target: Array,
    u: Array,
    v: Array,
    wx: float,
    wy: float,
    ring: Array,
    first: int,
    end: int,
) -> None:
    """Advect or diffuse the rows from `first` to `end`. `ring` is indexed [slot, level, margin + x]."""
    ny, nz, nx = source.shape
    _, depth, pitch = ring.shape
    width, plane = lanes(ring, 1), nz * nx
    for bottom in range(0, nz, depth):
        levels = min(depth, nz - bottom)
        for j in range(first - 2 * HALO, end):
            slots = _slots(j, depth * pitch, width)
            _copy_with_halos(ring, slots[-1], source, ((j + HALO) % ny * nz + bottom) * nx, levels)
            ahead = ((j + HALO + 1) % ny * nz + bottom) * nx
            for k in range(levels if j >= first else 0):
                row = (j * nz + bottom + k) * nx
                for i in range(0, nx, width):
                    cell, rest = row + i, nx - i
                    prefetch(source, ahead + k * nx + i)
                    x = _seven(ring, slots[HALO] + k * pitch + i, _ALONG_X)
                    y = _seven(ring, k * pitch + i, slots)
                    prefetch(target, cell + plane)
                    if advects:
                        prefetch(u, cell + plane)
                        prefetch(v, cell + plane)
                        prefetch(base, cell + plane)
                        loss = _upwind(x, wx * load_part(u, cell, rest, 1))
                        loss += _upwind(y, wy * load_part(v, cell, rest, 1))
                        result = load_part(base, cell, rest, 1) - loss
                    else:
                        gain = wx * (_flux(x[1:]) - _flux(x[:-1])) + wy * (_flux(y[1:]) - _flux(y[:-1]))
                        result = x[HALO] + gain
                    store_part(target, cell, rest, result)


@inlined
def _copy_with_halos(ring: Array, to: int, source: Array, start: int, levels: int) -> None:
    nx = source.shape[2]
    for _ in range(levels):
        for i in range(0, nx, lanes(ring, 1)):
            store(ring, to + i, load_part(source, start + i, nx - i, 1))
        for cell in range(HALO):
            ring.flat[to - HALO + cell] = source.flat[start + nx - HALO + cell]
            ring.flat[to + nx + cell] = source.flat[start + cell]
        start += nx
        to += ring.shape[2]


@inlined
def _slots(j: int, size: int, margin: int) -> Offsets:
    """Where the rows from j - HALO to j + HALO start."""
    return (
        margin + j % RING * size,
        margin + (j + 1) % RING * size,
        margin + (j + 2) % RING * size,
        margin + (j + 3) % RING * size,
        margin + (j + 4) % RING * size,
        margin + (j + 5) % RING * size,
        margin + (j + 6) % RING * size,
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
    # Infinity keeps the sign of a product that would underflow.
    return where(flux * (rise * math.inf) < 0, 0, flux)
