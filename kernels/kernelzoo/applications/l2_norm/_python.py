"""Lengths in plain loops. Numba's compilers for devices take the same function."""

import math

from kernelzoo.applications._shared.ranges import INFINITY, SMALLEST_SUM, ZERO
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, points: Array, norms: Array) -> Launch:
    def launch() -> None:
        for i in range(norms.size):
            measure_row(i, points, norms)

    return launch


def measure_row(i: int, points: Array, norms: Array) -> None:
    total = points[i, 0] * points[i, 0]
    for axis in range(1, points.shape[1]):
        total += points[i, axis] * points[i, axis]
    norms[i] = math.sqrt(total)
    if total < SMALLEST_SUM or total == INFINITY:  # numba-dpex has no `hypot`
        largest = abs(points[i, 0])
        for axis in range(points.shape[1]):
            if abs(points[i, axis]) > largest:
                largest = abs(points[i, axis])
        if ZERO < largest < INFINITY:
            total = largest - largest
            for axis in range(points.shape[1]):
                share = points[i, axis] / largest
                total += share * share
            norms[i] = largest * math.sqrt(total)
