"""The Euclidean length of each row, which is bound by memory."""

from kernelzoo import _arguments
from kernelzoo.applications._shared import styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]


def prepare(variant: str, device: Device, points: Array, norms: Array) -> Launch:
    """Return a launch that fills the vector `norms`."""
    bind = styles.binder(__name__, variant, device, styles.EVERY)
    _arguments.check_leading("points", points, dimensions=2)
    _arguments.check_matching(points.shape[:1], points.dtype, norms=norms)
    _arguments.check_outputs({"norms": norms}, {"points": points})
    return bind(points, norms)
