"""Lengths in C."""

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo.applications import _shared
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, points: Array, norms: Array) -> Launch:
    items, rows = (256, 1) if _program.has_item_lanes(device) else (1, 4096)
    source = _program.read(_shared.__name__, "points.h") + _program.read(__package__, "l2_norm.cl")
    program = _program.build(device, points.dtype, source, ITEMS=items, ROWS=rows, AXES=points.shape[1])
    groups = ceil_div(norms.size, items * rows)
    return device.launcher(program, "l2_norm", (groups,), (items,), (points, norms, np.int64(norms.size)))
