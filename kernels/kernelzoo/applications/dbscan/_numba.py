"""DBSCAN for Numba, on one loop that counts a panel's neighbours until it has enough."""

import numpy as np
from numba import njit, prange

from kernelzoo._simd import any_lane, lanes, share_of, store, where, zeros
from kernelzoo.applications._shared.panels import (
    REGISTERS,
    empty_panels,
    pack,
    squares_to_four,
    width_of,
)
from kernelzoo.applications.dbscan._rings import grow_clusters
from kernelzoo.device import Array, Device, Launch

_MOST_POINTS = 2**24  # which float32 counts exactly
# A panel stops only when all its points have enough. So most points are settled against a part of the others.
_PARTS = (16, 4, 1)


def bind(
    device: Device, points: Array, labels: Array, clusters: Array, limit: float, min_points: int
) -> Launch:
    if min_points > _MOST_POINTS:
        raise ValueError(f"min_points is {min_points}; expected at most {_MOST_POINTS} in this variant")
    panels = empty_panels(device, points, device.compute_units)
    counts = device.empty(len(points) + width_of(points), points.dtype)

    def have(enough: int, chosen: Array, others: Array) -> Array:
        _count_within(points.take(chosen, axis=0), others, limit, enough, panels, counts)
        return counts[: len(chosen)] >= enough

    def reached_from(ring: Array, free: Array) -> Array:
        ring_points, near = points.take(ring, axis=0), np.empty(len(free), bool)
        _mark_near_box(points, free, ring_points.min(axis=0), ring_points.max(axis=0), limit, near)
        near[near] = have(1, free[near], ring_points)
        return near

    def launch() -> None:
        is_core = np.zeros(len(points), bool)
        for part in _PARTS:
            unsettled = np.flatnonzero(~is_core)
            is_core[unsettled] = have(min_points, unsettled, points[: len(points) // part])
        clusters[0] = grow_clusters(np.arange(len(points)), is_core, reached_from, labels)

    return launch


@njit(parallel=True, cache=True)
def _count_within(
    points: Array, others: Array, limit: float, enough: int, panels: Array, counts: Array
) -> None:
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


@njit(cache=True)
def _mark_near_box(
    points: Array, chosen: Array, lowest: Array, highest: Array, limit: float, near: Array
) -> None:
    for place in range(len(chosen)):
        widest = limit - limit
        for axis in range(points.shape[1]):
            value = points[chosen[place], axis]
            widest = max(widest, max(lowest[axis] - value, value - highest[axis]))
        near[place] = widest * widest <= limit
