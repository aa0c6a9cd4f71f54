"""Option prices in C."""

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    size, dtype = arrays[0].size, arrays[0].dtype
    items, steps = (256, 2) if _program.has_item_lanes(device) else (64, 1)
    source = _program.vector_math(dtype) + _program.read(__package__, "black_scholes.cl")
    program = _program.build(device, dtype, source, ITEMS=items, STEPS=steps)
    groups = ceil_div(size, items * steps * _program.lanes(device, dtype))
    return device.launcher(program, "black_scholes", (groups,), (items,), (*arrays, *scalars, np.int64(size)))
