"""k-means for Numba: each thread assigns its panels of points, and keeps sums of its own."""

import math
from typing import Any

import numpy as np
from numba import njit, prange, uintp

from kernelzoo._simd import element, helper, inlined, lanes, repeat, share_of, store, where, zeros
from kernelzoo.applications._shared.panels import (
    REGISTERS,
    empty_panels,
    pack,
    squares_to_four,
    width_of,
)
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device, points: Array, assignments: Array, centroids: Array, counts: Array, iterations: int
) -> Launch:
    threads, panels = device.compute_units, empty_panels(device, points)
    # Both scratch arrays are padded, so that threads share no cache line.
    nearest = device.empty((threads, 4 * width_of(points)), points.dtype)
    # For each thread and centroid, the points' offsets from it and their number.
    sums = np.empty((threads, len(centroids) + 8, points.shape[1] + 1))

    def launch() -> None:
        centroids[:] = points[: len(centroids)]
        _kmeans(points, assignments, centroids, counts, iterations, panels, nearest, sums)

    return launch


@njit(parallel=True, cache=True)
def _kmeans(
    points: Array,
    assignments: Array,
    centroids: Array,
    counts: Array,
    iterations: int,
    panels: Array,
    nearest: Array,
    sums: Array,
) -> None:
    for iteration in range(iterations):
        for thread in prange(len(sums)):
            begin, end = share_of(len(panels), thread, len(sums))
            if iteration == 0:
                for panel in range(begin, end):
                    pack(points, panel * lanes(points, REGISTERS), panels, panel)
            _assign(panels, begin, end, centroids, assignments, nearest[thread], sums[thread])
        _move(centroids, counts, sums)


@helper
def _assign(
    panels: Array, begin: int, end: int, centroids: Array, assignments: Array, nearest: Array, sums: Array
) -> None:
    sums.fill(0)
    for panel in range(begin, end):
        store(nearest, 0, _nearest(panels, panel, centroids))
        if centroids.shape[1] == 2:  # LLVM unrolls the short loop only where its length is a constant
            _add_panel(panels, panel, 2, nearest, centroids, assignments, sums)
        else:
            _add_panel(panels, panel, centroids.shape[1], nearest, centroids, assignments, sums)


@inlined
def _add_panel(
    panels: Array, panel: int, axes: int, nearest: Array, centroids: Array, assignments: Array, sums: Array
) -> None:
    width = lanes(panels, REGISTERS)
    for lane in range(min(width, assignments.size - panel * width)):
        c = np.int32(element(nearest, lane))
        assignments[uintp(panel * width + lane)] = c
        for axis in range(axes):
            offset = element(panels, (panel * axes + axis) * width + lane) - element(
                centroids, c * axes + axis
            )
            sums[uintp(c), uintp(axis)] += offset
        sums[uintp(c), uintp(axes)] += 1


@inlined
def _nearest(panels: Array, panel: int, centroids: Array) -> Any:
    nearest = zeros(panels, REGISTERS)
    least = repeat(math.inf, nearest)
    for c in range(0, len(centroids), 4):
        four = squares_to_four(panels, panel, centroids, c, len(centroids))
        for each in range(4):
            nearest = where(four[each] < least, c + each, nearest)
            least = where(four[each] < least, four[each], least)
    return nearest


@helper
def _move(centroids: Array, counts: Array, sums: Array) -> None:
    axes = centroids.shape[1]
    for c in range(len(centroids)):
        for thread in range(1, len(sums)):
            for axis in range(axes + 1):
                sums[0, c, axis] += sums[thread, c, axis]
        counts[c] = sums[0, c, axes]
        for axis in range(axes):
            centroids[c, axis] += sums[0, c, axis] / max(counts[c], 1)
