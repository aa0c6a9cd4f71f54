"""Distances in C."""

from kernelzoo._geometry import ceil_div
from kernelzoo._program import has_item_lanes
from kernelzoo.applications._shared.points_program import PointsProgram
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    band = 16 if has_item_lanes(device) else 64  # a CPU's item looks over all of `second` for each band
    program = PointsProgram(device, __package__, first, BAND=band)
    columns, stride = program.columns_of(second)
    rows, across = first.shape[0], stride if program.lanes == 1 else 1
    items = ceil_div(rows, band) * across
    program.add(
        "pairwise_distance", items, first, second, columns, distances, rows, second.shape[0], stride, across
    )
    return program
