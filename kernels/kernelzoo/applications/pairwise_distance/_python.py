"""Distances in plain loops. Numba's compilers for devices take the same function."""

import math

from kernelzoo.applications._shared.ranges import INFINITY, SMALLEST_SUM
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    def launch() -> None:
        for i in range(len(first)):
            for j in range(len(second)):
                measure_pair(i, j, first, second, distances)

    return launch


def measure_pair(i: int, j: int, first: Array, second: Array, distances: Array) -> None:
    difference = first[i, 0] - second[j, 0]
    total = difference * difference
    for axis in range(1, first.shape[1]):
        difference = first[i, axis] - second[j, axis]
        total += difference * difference
    distances[i, j] = math.sqrt(total)
    if total < SMALLEST_SUM or total == INFINITY:
        distances[i, j] = 0
        for axis in range(first.shape[1]):
            distances[i, j] = math.hypot(distances[i, j], first[i, axis] - second[j, axis])
