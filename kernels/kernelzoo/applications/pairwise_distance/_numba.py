"""Distances for Numba: four rows at a time, against every panel of the second set."""

import math
from functools import partial

from numba import njit, prange

from kernelzoo._geometry import CACHE_BYTES, LINE_BYTES
from kernelzoo._simd import element, fence, helper, lanes, share_of, store_part, stream
from kernelzoo.applications._shared.panels import REGISTERS, empty_panels, pack, squares_to_four
from kernelzoo.applications._shared.ranges import LARGE, SMALL
from kernelzoo.applications.pairwise_distance._python import measure_pair
from kernelzoo.device import Array, Device, Launch

_measure_pair = helper(measure_pair)


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    # An ordinary store first reads the line that it replaces, which doubles the traffic.
    whole_lines = distances.ctypes.data % LINE_BYTES == distances.strides[0] % LINE_BYTES == 0
    streams = whole_lines and distances.nbytes > CACHE_BYTES
    panels = empty_panels(device, second)
    return partial(_pairwise_distance, first, second, distances, panels, streams, device.compute_units)


@njit(parallel=True, cache=True)
def _pairwise_distance(
    first: Array, second: Array, distances: Array, panels: Array, streams: bool, threads: int
) -> None:
    width, columns = lanes(first, REGISTERS), len(second)
    if (
        _passes(first, LARGE)
        or _passes(second, LARGE)
        or not (_passes(first, SMALL) or _passes(second, SMALL))
    ):
        for i in range(len(first)):
            for j in range(columns):
                _measure_pair(i, j, first, second, distances)
        return
    for panel in range(len(panels)):
        pack(second, panel * width, panels, panel)
    for thread in prange(threads):
        start, end = share_of(len(first), thread, threads)
        for top in range(start, end, 4):
            for panel in range(len(panels)):
                squares = squares_to_four(panels, panel, first, top, end)
                count = columns - panel * width
                for row in range(min(4, end - top)):
                    place = (top + row) * columns + panel * width
                    if streams and count >= width:
                        stream(distances, place, math.sqrt(squares[row]))
                    else:
                        store_part(distances, place, count, math.sqrt(squares[row]))
        fence()


@helper
def _passes(points: Array, limit: float) -> bool:
    passes = False
    for i in range(points.size):  # it vectorises only without an early exit
        passes |= abs(element(points, i)) > limit
    return passes
