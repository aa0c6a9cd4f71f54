"""Lengths as array expressions, which Numba turns into parallel loops."""

from functools import partial

import numpy as np
from numba import njit

from kernelzoo.applications._shared.ranges import INFINITY, SMALL
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, points: Array, norms: Array) -> Launch:
    return partial(_l2_norm, points, norms)


@njit(parallel=True, cache=True)
def _l2_norm(points: Array, norms: Array) -> None:
    norms[:] = points[:, 0] ** 2
    for axis in range(1, points.shape[1]):  # Numba's `sum` along an axis is serial
        norms += points[:, axis] ** 2
    overflows, ordinary = np.sum(norms == INFINITY), np.sum(norms > SMALL * SMALL)
    norms[:] = np.sqrt(norms)
    if overflows or not ordinary:
        norms[:] = 0
        for axis in range(points.shape[1]):
            norms[:] = np.hypot(norms, points[:, axis])
