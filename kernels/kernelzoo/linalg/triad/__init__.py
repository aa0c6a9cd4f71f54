"""The STREAM triad, which is bound by memory bandwidth."""

from kernelzoo import _arguments
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]


def prepare(variant: str, device: Device, a: Array, b: Array, c: Array, scalar: float) -> Launch:
    """Return a launch that computes `a = b + scalar * c` on vectors. `a` may be `b` or `c`."""
    _arguments.check_variant("triad", variant, device, _arguments.USUAL_VARIANTS)
    _arguments.check_leading("a", a, dimensions=1)
    _arguments.check_matching(a.shape, a.dtype, b=b, c=c)
    _arguments.check_outputs({"a": a}, {"b": b, "c": c}, in_place=("b", "c"))
    if variant == "numba":
        from kernelzoo.linalg.triad._numba import bind
    elif variant == "kernel":
        from kernelzoo.linalg.triad._kernel import bind
    else:
        from kernelzoo.linalg.triad._array import bind
    return bind(device, a, b, c, a.dtype.type(scalar))
