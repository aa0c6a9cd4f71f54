"""Lengths for Numba: one stretch of rows a thread."""

import math
from functools import partial

from numba import njit, prange, uintp

from kernelzoo._simd import element, inlined, share_of
from kernelzoo.device import Array, Device, Launch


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
    for i in range(first, end):
        total = element(points, i * axes) ** 2
        for axis in range(1, axes):
            total += element(points, i * axes + axis) ** 2
        norms[uintp(i)] = math.sqrt(total)
