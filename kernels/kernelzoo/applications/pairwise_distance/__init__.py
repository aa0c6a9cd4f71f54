"""The Euclidean distance from each point of one set to each of another, which is bound by its output."""

from kernelzoo import _arguments
from kernelzoo.applications._shared import checks, styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]

_VARIANTS = tuple(name for name in styles.EVERY if name != "sycl/dpex-array")


def prepare(variant: str, device: Device, first: Array, second: Array, distances: Array) -> Launch:
    """Return a launch that fills `distances`: a row for each point of `first`."""
    bind = styles.binder(__name__, variant, device, _VARIANTS)
    _arguments.check_leading("first", first, dimensions=2)
    checks.check_points("second", second, like=first)
    _arguments.check_matching((first.shape[0], second.shape[0]), first.dtype, distances=distances)
    _arguments.check_outputs({"distances": distances}, {"first": first, "second": second})
    return bind(first, second, distances)
