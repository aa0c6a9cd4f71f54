"""Growing one cluster after another, a ring of core points at a time."""

from collections.abc import Callable

from kernelzoo.device import Array


def grow_clusters(
    free: Array, is_core: Array, reached_from: Callable[[Array, Array], Array], labels: Array
) -> int:
    """Returns their number. `reached_from(ring, free)` marks the free indices within reach of the ring."""
    labels[...], cluster = -1, 0
    while len(ring := free[is_core[free]][:1]):
        while len(ring) and len(free):
            reached = reached_from(ring, free)
            joining, free = free[reached], free[~reached]
            labels[joining] = cluster
            ring = joining[is_core[joining]]
        cluster += 1
    return cluster
