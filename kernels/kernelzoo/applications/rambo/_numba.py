"""Momenta for Numba, on explicit vectors, since `math.log` and its like stop vectorisation."""

import math
from functools import partial

from numba import njit, prange

from kernelzoo._simd import interleave, lanes, load_part, store_part
from kernelzoo._vector_math import log, sin_cos_of_turns
from kernelzoo.device import Array, Device, Launch

_REGISTERS = 2


def bind(device: Device, *arrays: Array) -> Launch:
    return partial(_rambo, *arrays)


@njit(parallel=True, cache=True)
def _rambo(polar: Array, azimuth: Array, product: Array, momenta: Array) -> None:
    step = lanes(polar, _REGISTERS)
    for block in prange((polar.size + step - 1) // step):
        start = block * step
        count = polar.size - start
        u = load_part(polar, start, count, _REGISTERS)
        sine, cosine = sin_cos_of_turns(load_part(azimuth, start, count, _REGISTERS))
        energy = 0.0 - log(load_part(product, start, count, _REGISTERS))
        across = 2.0 * energy * math.sqrt(u * (1.0 - u))
        even, odd = interleave(energy, across * cosine), interleave(across * sine, energy * (2.0 * u - 1.0))
        store_part(momenta, 4 * start, 4 * count, interleave(even, odd))
