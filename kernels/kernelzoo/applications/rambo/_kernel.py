"""Momenta in C."""

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, *arrays: Array) -> Launch:
    size, dtype = arrays[0].size, arrays[0].dtype
    items = 256 if _program.has_item_lanes(device) else 64
    source = _program.vector_math(dtype) + _program.read(__package__, "rambo.cl")
    program = _program.build(device, dtype, source, ITEMS=items)
    groups = ceil_div(size, items * _program.lanes(device, dtype))
    return device.launcher(program, "rambo", (groups,), (items,), (*arrays, np.int64(size)))
