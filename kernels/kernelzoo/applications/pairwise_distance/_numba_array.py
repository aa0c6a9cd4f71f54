"""Distances as array expressions, which Numba turns into parallel loops."""

from functools import partial

import numpy as np
from numba import njit

from kernelzoo.device import Array, Device, Launch


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    return partial(_pairwise_distance, first, second, distances)


@njit(parallel=True, cache=True)
def _pairwise_distance(first: Array, second: Array, distances: Array) -> None:
    distances[:] = 0
    for axis in range(first.shape[1]):
        # Numba broadcasts in parallel only along an extent that it can see to be 1.
        distances += (first[:, axis].copy().reshape(len(first), 1) - second[:, axis].copy()) ** 2
    distances[:] = np.sqrt(distances)
