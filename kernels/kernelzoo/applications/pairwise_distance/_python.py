"""Distances in plain loops. Numba's compilers for devices take the same function."""

import math

from kernelzoo.applications._shared.ranges import INFINITY, SMALLEST_SUM, ZERO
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
    if total < SMALLEST_SUM or total == INFINITY:  # numba-dpex has no `hypot`
        largest = abs(difference)
        for axis in range(first.shape[1]):
            if abs(first[i, axis] - second[j, axis]) > largest:
                largest = abs(first[i, axis] - second[j, axis])
        if ZERO < largest < INFINITY:
            total = largest - largest
            for axis in range(first.shape[1]):
                share = (first[i, axis] - second[j, axis]) / largest
                total += share * share
            distances[i, j] = largest * math.sqrt(total)
