"""The dense matrix product, which is bound by arithmetic."""

from kernelzoo import _arguments
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]


def prepare(variant: str, device: Device, a: Array, b: Array, c: Array) -> Launch:
    """Return a launch that computes `c = a @ b` on row-major matrices. `c` overlaps neither input."""
    _arguments.check_variant("gemm", variant, device, _arguments.USUAL_VARIANTS)
    _arguments.check_leading("a", a, dimensions=2)
    _arguments.check_dimensions("b", b, dimensions=2)
    (m, k), n = a.shape, b.shape[1]
    _arguments.check_matching((k, n), a.dtype, b=b)
    _arguments.check_matching((m, n), a.dtype, c=c)
    _arguments.check_outputs({"c": c}, {"a": a, "b": b})
    if variant == "numba":
        from kernelzoo.linalg.gemm._numba import bind
    elif variant == "kernel":
        from kernelzoo.linalg.gemm._kernel import bind
    else:
        from kernelzoo.linalg.gemm._array import bind
    return bind(device, a, b, c)
