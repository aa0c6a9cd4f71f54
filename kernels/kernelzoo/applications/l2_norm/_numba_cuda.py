"""Lengths for `@cuda.jit`: one row a thread."""

from numba import cuda

from kernelzoo.applications._shared.cuda_launch import device_function, launcher
from kernelzoo.applications.l2_norm._python import measure_row
from kernelzoo.device import Array, Device, Launch

_measure_row = device_function(measure_row)


def bind(device: Device, points: Array, norms: Array) -> Launch:
    return launcher(_l2_norm, norms.size, points, norms)


@cuda.jit(cache=True)
def _l2_norm(points: Array, norms: Array) -> None:
    i = cuda.grid(1)
    if i < norms.size:
        _measure_row(i, points, norms)
