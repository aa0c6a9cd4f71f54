"""DBSCAN in the array style."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from kernelzoo.applications._shared.blocks import Expansion, places_of, row_blocks, squares_of_pairs
from kernelzoo.applications.dbscan._rings import grow_clusters
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device, points: Array, labels: Array, clusters: Array, limit: float, min_points: int
) -> Launch:
    xp, everyone = device.xp, device.upload(np.arange(len(points)))

    def adjacency(expansion: Expansion, rows: Array, columns: Array) -> Iterator[Array]:
        """Which of the points `columns` are within reach, for a block of the points `rows` at a time."""
        right = expansion.right[:, columns]
        for block in row_blocks(device, rows, len(columns)):
            squares = expansion.left[rows[block]] @ right
            within = squares <= limit - expansion.error
            i, j = places_of(xp, (squares > limit + expansion.error) == within)  # neither, as for NaN
            if len(i):
                within[i, j] = squares_of_pairs(points, rows[block][i], points, columns[j]) <= limit
            yield within

    def reached_from(expansion: Expansion, ring: Array, free: Array) -> Array:
        box, others = points[ring].T[:, :, None], xp.ascontiguousarray(points[free].T)
        near = (
            xp.maximum(box.min(axis=1) - others, others - box.max(axis=1)).max(axis=0).clip(0, None) ** 2
            <= limit
        )
        candidates, reached = xp.flatnonzero(near), xp.zeros_like(near)
        if len(candidates):
            for within in adjacency(expansion, ring, free[candidates]):
                reached[candidates] |= within.any(axis=0)
        return reached

    @np.errstate(over="ignore", invalid="ignore")
    def launch() -> None:
        expansion = Expansion(xp, points, points)
        neighbours = [
            within.sum(axis=1, dtype="int32") for within in adjacency(expansion, everyone, everyone)
        ]
        is_core = xp.concatenate(neighbours) >= min_points
        clusters[...] = grow_clusters(everyone, is_core, partial(reached_from, expansion), labels)

    return launch
