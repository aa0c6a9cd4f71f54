"""Momenta for `@cuda.jit`: one particle a thread.

Sine and cosine are series. Those of `math` take local memory and float64 on a GPU, in case of huge angles.
"""

import math
from typing import Any

import numpy as np
from numba import cuda

from kernelzoo._series import SINE
from kernelzoo.applications._shared.cuda_launch import device_function, launcher
from kernelzoo.applications.rambo._shapes import by_particle
from kernelzoo.device import Array, Device, Launch

# Python's numbers would make float32 expressions float64.
_QUARTER, _HALF, _ONE, _TWO = map(np.float32, (0.25, 0.5, 1, 2))


def bind(device: Device, *arrays: Array) -> Launch:
    dtype = arrays[0].dtype
    series = tuple(map(dtype.type, SINE.single if dtype == np.float32 else SINE.double))
    return launcher(_rambo, arrays[0].size, *by_particle(*arrays), series[::-1])


@device_function
def _sine_of(turns: Any, series: tuple[float, ...]) -> Any:
    """For up to a quarter of a turn either way. The series starts with its highest power."""
    total = turns - turns
    for coefficient in series:
        total = total * (turns * turns) + coefficient
    return turns * total


@cuda.jit(cache=True)
def _rambo(polar: Array, azimuth: Array, product: Array, momenta: Array, series: tuple[float, ...]) -> None:
    i = cuda.grid(1)
    if i < polar.size:
        u, turns, energy = polar[i], azimuth[i] - math.floor(azimuth[i] + _HALF), -math.log(product[i])
        across = energy * math.sqrt(_TWO * u * (_TWO - _TWO * u))
        mirrored = turns if abs(turns) <= _QUARTER else math.copysign(_HALF, turns) - turns
        momenta[i, 0] = energy
        momenta[i, 1] = across * _sine_of(mirrored, series)
        momenta[i, 2] = across * _sine_of(_QUARTER - abs(turns), series)
        momenta[i, 3] = energy * (_TWO * u - _ONE)
