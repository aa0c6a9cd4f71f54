"""k-means in the array style."""

import numpy as np

from kernelzoo.applications._shared.blocks import row_blocks, squares_between
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device, points: Array, assignments: Array, centroids: Array, counts: Array, iterations: int
) -> Launch:
    xp, blocks, size = device.xp, row_blocks(device, points, 2 * len(centroids)), len(centroids)
    priorities = device.upload(np.arange(size, 0, -1, dtype=np.min_scalar_type(-size - 1))[:, None])

    def launch() -> None:
        columns = xp.ascontiguousarray(points.T)
        centroids[...] = points[:size]
        for _ in range(iterations):
            for rows in blocks:
                squares = squares_between(columns[:, rows], centroids.T[:, :, None])
                # The first minimum. `argmin` is several times slower over so few.
                highest = ((squares == squares.min(axis=0)) * priorities).max(axis=0)
                assignments[rows] = size - xp.maximum(highest, 1)  # with NaN there is no minimum
            counts[...] = xp.bincount(assignments, minlength=size)
            for axis, column in enumerate(columns):
                # Offsets from the centroid nearly cancel, so their sum loses few digits.
                offsets = xp.bincount(
                    assignments, column - centroids[:, axis].take(assignments), minlength=size
                )
                centroids[:, axis] += offsets / xp.maximum(counts, 1)

    return launch
