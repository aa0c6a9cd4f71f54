"""Distances for `@cuda.jit`: a thread takes one column of a band of rows."""

from numba import cuda

from kernelzoo._geometry import ceil_div
from kernelzoo.applications._shared.cuda_launch import device_function, launcher
from kernelzoo.applications.pairwise_distance._python import measure_pair
from kernelzoo.device import Array, Device, Launch

_BAND = 16
_measure_pair = device_function(measure_pair)


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    return launcher(_pairwise_distance, ceil_div(len(first), _BAND) * len(second), first, second, distances)


@cuda.jit(cache=True)
def _pairwise_distance(first: Array, second: Array, distances: Array) -> None:
    band, j = divmod(cuda.grid(1), len(second))
    for i in range(band * _BAND, min((band + 1) * _BAND, len(first))):
        _measure_pair(i, j, first, second, distances)
