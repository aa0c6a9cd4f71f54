"""Lengths for Numba: one stretch of rows a thread."""

import math
from functools import partial

from numba import njit, prange, uintp

from kernelzoo._simd import element, helper, inlined, share_of
from kernelzoo.applications._shared.ranges import INFINITY, SMALL
from kernelzoo.applications.l2_norm._python import measure_row
from kernelzoo.device import Array, Device, Launch

_RUN = 4096  # rows, which are measured again one by one if a sum has overflowed or all are tiny
_measure_row = helper(measure_row)


def bind(device: Device, points: Array, norms: Array) -> Launch:
    return partial(_l2_norm, points, norms, device.compute_units)


@njit(parallel=True, cache=True)
def _l2_norm(points: Array, norms: Array, threads: int) -> None:
    for thread in prange(threads):
        first, end = share_of(norms.size, thread, threads)
        if points.shape[1] == 3:  # LLVM vectorises across the rows only where their length is a constant
            _measure_rows(points, norms, first, end, 3)
        else:
            _measure_rows(points, norms, first, end, points.shape[1])


@inlined
def _measure_rows(points: Array, norms: Array, first: int, end: int, axes: int) -> None:
    for start in range(first, end, _RUN):
        stop, whole = min(start + _RUN, end), points.dtype.type(0)
        for i in range(start, stop):
            total = element(points, i * axes) ** 2
            for axis in range(1, axes):
                total += element(points, i * axes + axis) ** 2
            norms[uintp(i)] = math.sqrt(total)
            whole = _added_in_any_order(whole, total)
        if not SMALL * SMALL < whole < INFINITY:
            for i in range(start, stop):
                _measure_row(i, points, norms)


@njit(forceinline=True, fastmath={"reassoc"})
def _added_in_any_order(left: float, right: float) -> float:
    """A sum in a fixed order would keep the loop from vectorising."""
    return left + right
