"""Momenta in plain loops. numba-dpex compiles the same function."""

import math

import numpy as np

from kernelzoo.applications.rambo import _array
from kernelzoo.applications.rambo._shapes import by_particle
from kernelzoo.device import Array, Device, Launch

_ONE, _TWO = np.float32(1), np.float32(2)  # compiled, Python's numbers would make float32 expressions float64


def bind(device: Device, *arrays: Array) -> Launch:
    arguments = arguments_of(*arrays)

    def launch() -> None:
        for i in range(arrays[0].size):
            try:
                emit_particle(i, *arguments)
            except ValueError:  # `math` raises where the other styles give NaN or infinity
                _array.bind(device, *(array[i : i + 1] for array in by_particle(*arrays)))()

    return launch


def arguments_of(*arrays: Array) -> tuple[Array, ...]:
    return *by_particle(*arrays), arrays[0].dtype.type(2 * math.pi)


def emit_particle(
    i: int, polar: Array, azimuth: Array, product: Array, momenta: Array, two_pi: float
) -> None:
    u, angle, energy = polar[i], two_pi * azimuth[i], -math.log(product[i])
    across = energy * math.sqrt(_TWO * u * (_TWO - _TWO * u))
    momenta[i, 0] = energy
    momenta[i, 1] = across * math.sin(angle)
    momenta[i, 2] = across * math.cos(angle)
    momenta[i, 3] = energy * (_TWO * u - _ONE)
