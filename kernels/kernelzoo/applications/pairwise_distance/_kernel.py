"""Distances in C."""

from kernelzoo._geometry import ceil_div
from kernelzoo.applications._shared.points_program import PointsProgram
from kernelzoo.device import Array, Device, Launch

_BAND = 16


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    program = PointsProgram(device, __package__, first, BAND=_BAND)
    columns, stride = program.columns_of(second)
    rows, across = first.shape[0], stride if program.lanes == 1 else 1
    items = ceil_div(rows, _BAND) * across
    program.add("pairwise_distance", items, first, columns, distances, rows, second.shape[0], stride, across)
    return program
