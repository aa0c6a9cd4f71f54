"""DBSCAN in the array style: count the neighbours, then grow one cluster after another, a ring at a time."""

from collections.abc import Iterator

from kernelzoo.applications._shared.blocks import Expansion, places_of, row_blocks, squares_between
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device, points: Array, labels: Array, clusters: Array, limit: float, min_points: int
) -> Launch:
    xp = device.xp

    def adjacency(expansion: Expansion, rows: Array, columns: Array) -> Iterator[Array]:
        """Which of the points `columns` are within reach, for a block of the points `rows` at a time."""
        right = expansion.right[:, columns]
        for block in row_blocks(device, rows, len(columns)):
            squares = expansion.left[rows[block]] @ right
            within = squares <= limit - expansion.error
            i, j = places_of(xp, (squares <= limit + expansion.error) ^ within)
            if len(i):
                within[i, j] = squares_between(points[rows[block][i]].T, points[columns[j]].T) <= limit
            yield within

    def launch() -> None:
        expansion, free = Expansion(xp, points, points), xp.arange(len(points))
        neighbours = [within.sum(axis=1, dtype="int32") for within in adjacency(expansion, free, free)]
        is_core = xp.concatenate(neighbours) >= min_points
        labels[...], cluster = -1, 0
        while len(ring := free[is_core[free]][:1]):
            while len(ring) and len(free):
                reached = xp.zeros_like(free, dtype=bool)
                for within in adjacency(expansion, ring, free):
                    reached |= within.any(axis=0)
                found, free = free[reached], free[~reached]
                labels[found] = cluster
                ring = found[is_core[found]]
            cluster += 1
        clusters[...] = cluster

    return launch
