"""Lloyd's k-means for a fixed number of iterations, which alternates distances with a reduction.

The first points are the starting centroids. An iteration assigns each point to its nearest centroid, the
lower one on a tie, then moves each centroid to the mean of its points. One that has none stays where it is.
"""

from kernelzoo import _arguments
from kernelzoo.applications._shared import checks, styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]

_VARIANTS = (*styles.BASIC, *styles.FROM_C)


def prepare(
    variant: str,
    device: Device,
    points: Array,
    assignments: Array,
    centroids: Array,
    counts: Array,
    iterations: int,
) -> Launch:
    """Return a launch that fills the three outputs. The rows of `centroids` say how many there are."""
    bind = styles.binder(__name__, variant, device, _VARIANTS)
    _arguments.check_leading("points", points, dimensions=2)
    checks.check_points("centroids", centroids, like=points)
    if centroids.shape[0] > points.shape[0]:
        raise ValueError(
            f"centroids has {centroids.shape[0]} rows; expected at most the {points.shape[0]} of points"
        )
    checks.check_integers(points.shape[0], points, assignments=assignments)
    checks.check_integers(centroids.shape[0], points, counts=counts)
    _arguments.check_outputs(
        {"assignments": assignments, "centroids": centroids, "counts": counts}, {"points": points}
    )
    checks.check_count("iterations", iterations)
    return bind(points, assignments, centroids, counts, int(iterations))
