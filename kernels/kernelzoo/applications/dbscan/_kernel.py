"""DBSCAN in C, as a forest of core points that the work items join with atomics."""

import numpy as np

from kernelzoo.applications._shared.points_program import PointsProgram
from kernelzoo.device import Array, Device, Launch

_FIRST_STAGE = 64  # points; whole vectors
_GROWTH = 4


def bind(
    device: Device, points: Array, labels: Array, clusters: Array, limit: float, min_points: int
) -> Launch:
    program = PointsProgram(device, __package__, points)
    columns, stride = program.columns_of(points)
    size, parents, roots = points.shape[0], device.empty(stride, np.int32), device.empty(stride, labels.dtype)
    geometry = (points, columns, limit, size, stride)
    program.add("find_cores", stride, *geometry, parents, roots, min_points)
    # After the first few stages nearly every edge lies within one tree, and costs no atomic.
    start, end = 0, _FIRST_STAGE
    while start < size:
        program.add("join", size, *geometry, parents, roots, start, end)
        program.add("find_roots", size, parents, roots, size)
        start, end = end, _GROWTH * end
    program.add("number", 1, roots, parents, clusters, size)
    program.add("label", size, *geometry, parents, roots, labels)
    return program
