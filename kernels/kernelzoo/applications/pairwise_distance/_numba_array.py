"""Distances as array expressions, which Numba turns into parallel loops."""

import numpy as np
from numba import njit

from kernelzoo.applications._shared.ranges import LARGE, SMALL
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    def launch() -> None:
        is_ordinary = SMALL < np.maximum(np.abs(first).max(), np.abs(second).max()) < LARGE
        (_pairwise_distance if is_ordinary else _without_squares)(first, second, distances)

    return launch


@njit(parallel=True, cache=True)
def _pairwise_distance(first: Array, second: Array, distances: Array) -> None:
    distances[:] = 0
    for axis in range(first.shape[1]):
        # Numba broadcasts in parallel only along an extent that it can see to be 1.
        distances += (first[:, axis].copy().reshape(len(first), 1) - second[:, axis].copy()) ** 2
    distances[:] = np.sqrt(distances)


def _without_squares(first: Array, second: Array, distances: Array) -> None:
    distances[:] = 0
    for axis in range(first.shape[1]):
        np.hypot(distances, first[:, axis, None] - second[:, axis], out=distances)
