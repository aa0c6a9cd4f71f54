"""Momenta as array expressions, which Numba fuses into parallel loops."""

from functools import partial

import numpy as np
from numba import njit

from kernelzoo.applications.rambo._python import arguments_of
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, *arrays: Array) -> Launch:
    return partial(_rambo, *arguments_of(*arrays))


@njit(parallel=True, cache=True)
def _rambo(polar: Array, azimuth: Array, product: Array, momenta: Array, two_pi: float) -> None:
    one, two = np.float32(1), np.float32(2)
    energy = -np.log(product)
    across = two * energy * np.sqrt(polar * (one - polar))
    momenta[:, 0] = energy
    momenta[:, 1] = across * np.sin(two_pi * azimuth)
    momenta[:, 2] = across * np.cos(two_pi * azimuth)
    momenta[:, 3] = energy * (two * polar - one)
