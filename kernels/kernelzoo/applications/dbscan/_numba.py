"""DBSCAN for Numba: count the neighbours, then grow one cluster after another, a ring at a time.

The points that no cluster has yet are kept together, so each ring meets fewer of them.
"""

from functools import partial

import numpy as np
from numba import njit, prange

from kernelzoo._simd import any_lane, helper, lanes, store, where, zeros
from kernelzoo.applications._shared.panels import (
    REGISTERS,
    empty_panels,
    pack,
    share_of,
    squares_to_four,
    width_of,
)
from kernelzoo.device import Array, Device, Launch

_MOST_POINTS = 2**24  # which float32 counts exactly


def bind(
    device: Device, points: Array, labels: Array, clusters: Array, limit: float, min_points: int
) -> Launch:
    if min_points > _MOST_POINTS:
        raise ValueError(f"min_points is {min_points}; expected at most {_MOST_POINTS} in this variant")
    panels = empty_panels(device, points, device.compute_units)
    counts = device.empty(len(points) + width_of(points), points.dtype)
    return partial(_dbscan, points, labels, clusters, limit, min_points, panels, counts)


@njit(cache=True)
def _dbscan(
    points: Array, labels: Array, clusters: Array, limit: float, min_points: int, panels: Array, counts: Array
) -> None:
    _count_within(points, points, limit, min_points, panels, counts)
    is_core, free = np.empty(len(points), np.bool_), np.empty(len(points), np.intp)
    free_points, ring = np.empty_like(points), np.empty_like(points)
    for i in range(len(points)):
        is_core[i], free[i], labels[i] = counts[i] >= min_points, i, -1
        _copy_row(points, i, free_points, i)
    free_size, clusters[0] = len(points), 0
    for seed in range(len(points)):
        if not is_core[seed] or labels[seed] >= 0:
            continue
        _copy_row(points, seed, ring, 0)
        ring_size = 1
        while ring_size and free_size:
            _count_within(free_points[:free_size], ring[:ring_size], limit, 1, panels, counts)
            kept = ring_size = 0
            for place in range(free_size):
                i = free[place]
                if not counts[place]:
                    _copy_row(free_points, place, free_points, kept)
                    free[kept] = i
                    kept += 1
                else:
                    labels[i] = clusters[0]
                    _copy_row(points, i, ring, ring_size)
                    ring_size += is_core[i]
            free_size = kept
        clusters[0] += 1


@njit(parallel=True)
def _count_within(
    points: Array, others: Array, limit: float, enough: int, panels: Array, counts: Array
) -> None:
    """For each point, how many others are within reach. Counting may stop once there are enough."""
    width, threads = lanes(points, REGISTERS), len(panels)
    for thread in prange(threads):
        begin, end = share_of((len(points) + width - 1) // width, thread, threads)
        for top in range(begin * width, end * width, width):
            pack(points, top, panels, thread)
            count = zeros(points, REGISTERS)
            for j in range(0, len(others), 4):
                four = squares_to_four(panels, thread, others, j, len(others))
                for each in range(4):
                    if j + each < len(others):
                        count = where(four[each] <= limit, count + 1.0, count)
                if not any_lane(count < enough):
                    break
            store(counts, top, count)


@helper
def _copy_row(source: Array, row: int, target: Array, target_row: int) -> None:
    for axis in range(source.shape[1]):
        target[target_row, axis] = source[row, axis]
