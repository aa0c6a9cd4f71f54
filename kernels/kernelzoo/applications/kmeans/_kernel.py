"""k-means in C."""

from kernelzoo._geometry import ceil_div
from kernelzoo.applications._shared.points_program import PointsProgram
from kernelzoo.device import Array, Device, Launch

_STEPS = 16
_GROUPS_A_UNIT = 4
_MOST_POINTS_A_GROUP = 2**23  # which float32 counts exactly


def bind(
    device: Device, points: Array, assignments: Array, centroids: Array, counts: Array, iterations: int
) -> Launch:
    program = PointsProgram(device, __package__, points, STEPS=_STEPS)
    columns, stride = program.columns_of(points)
    size, (clusters, axes) = points.shape[0], centroids.shape
    tiles = ceil_div(size, program.items * _STEPS * program.lanes)
    groups = min(tiles, max(_GROUPS_A_UNIT * device.compute_units, ceil_div(size, _MOST_POINTS_A_GROUP)))
    partials = device.empty((groups, clusters, axes + 1), points.dtype)
    program.add("start", centroids.size, points, centroids, centroids.size)
    for _ in range(iterations):
        program.add(
            "assign",
            groups * program.items,
            columns,
            centroids,
            assignments,
            partials,
            size,
            stride,
            clusters,
            groups,
        )
        program.add("move", centroids.size, partials, centroids, counts, clusters, groups)
    return program
