"""The general matrix product: C = operations(alpha * op(A) * op(B) + beta * C), in mixed precision."""

from collections.abc import Sequence

from kernelzoo import _arguments
from kernelzoo.device import Array, Device
from kernelzoo.linalg.gemm_ex._interface import Operation, Prepared, Product
from kernelzoo.linalg.gemm_ex._plan import make_plan

__all__ = ["Operation", "Prepared", "Product", "prepare"]


def prepare(
    variant: str,
    device: Device,
    a: Array,
    b: Array,
    c: Array,
    product: Product,
    operations: Sequence[Operation] = (),
) -> Prepared:
    """Return a launch. `a`, `b` and `c` are flat buffers, which hold the matrices of a batch in turn."""
    _arguments.check_variant("gemm_ex", variant, device, _arguments.USUAL_VARIANTS)
    plan = make_plan(a, b, c, product, operations)
    if variant == "numba":
        from kernelzoo.linalg.gemm_ex._numba import bind
    elif variant == "kernel":
        from kernelzoo.linalg.gemm_ex._kernel import bind
    else:
        from kernelzoo.linalg.gemm_ex._array import bind
    prepared = bind(device, plan)
    prepared.reorder()
    return prepared
