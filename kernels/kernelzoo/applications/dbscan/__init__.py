"""Clustering by density, which is a search of a graph whose edges are never stored.

A point is a core point if at least `min_points` points, itself included, lie within `eps`. Clusters are the
connected groups of core points, numbered in the order of their first ones. Any other point joins the lowest
cluster that has a core point within `eps`, or else is noise, with the label -1.
"""

import math

import numpy as np

from kernelzoo import _arguments
from kernelzoo.applications._shared import checks, styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]

_VARIANTS = (*styles.BASIC, *styles.FROM_C)


def prepare(
    variant: str, device: Device, points: Array, labels: Array, clusters: Array, eps: float, min_points: int
) -> Launch:
    """Return a launch that fills the vector `labels`, and the one element of `clusters` with their number."""
    bind = styles.binder(__name__, variant, device, _VARIANTS)
    _arguments.check_leading("points", points, dimensions=2)
    checks.check_integers(points.shape[0], points, labels=labels)
    checks.check_integers(1, points, clusters=clusters)
    _arguments.check_outputs({"labels": labels, "clusters": clusters}, {"points": points})
    checks.check_count("min_points", min_points)
    largest = math.sqrt(np.finfo(points.dtype).max) / 2
    if not 0 <= eps <= largest:
        raise ValueError(f"eps is {eps}; expected a number from 0 to {largest:.2g}")
    return bind(
        points, labels, clusters, points.dtype.type(eps**2), min(int(min_points), points.shape[0] + 1)
    )
