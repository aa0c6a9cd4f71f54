"""Pair counts in C."""

from kernelzoo._geometry import ceil_div
from kernelzoo.applications._shared.points_program import PointsProgram
from kernelzoo.device import Array, Device, Launch

_MOST_GROUPS = 4096
_MOST_RADII = 20  # of one launch: each takes three registers
_RUN = 256


def bind(
    device: Device,
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    counts: Array,
) -> Launch:
    radii = ceil_div(counts.size, ceil_div(counts.size, _MOST_RADII))
    program = PointsProgram(device, __package__, first, RADII=radii, RUN=_RUN)
    columns, stride = program.columns_of(first)
    sizes = first.shape[0], second.shape[0]
    groups = min(ceil_div(sizes[0], program.items * program.lanes) * ceil_div(sizes[1], _RUN), _MOST_GROUPS)
    partials = device.empty((counts.size, groups), counts.dtype)
    arrays = (columns, first_weights, second, second_weights, squared_radii, partials)
    for lowest in range(0, counts.size, radii):
        program.add("count", groups * program.items, *arrays, *sizes, stride, groups, lowest, counts.size)
    program.add("add_up", counts.size * program.items, partials, counts, groups)
    return program
