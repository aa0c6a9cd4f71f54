"""The triad for OpenCL and CUDA."""

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import CACHE_BYTES, LINE_BYTES, ceil_div
from kernelzoo._memory import region_of
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, a: Array, b: Array, c: Array, scalar: float) -> Launch:
    # On a GPU each work item keeps 16 bytes of each input in flight, to cover the latency of memory.
    items, steps = (256, 16 // a.dtype.itemsize) if device.is_gpu else (256, 1)
    is_aligned = region_of(a).start % LINE_BYTES == 0  # a buffer over the host's memory may not be
    streams = not device.is_gpu and is_aligned and 3 * a.size * a.dtype.itemsize > CACHE_BYTES
    source = _program.read(__package__, "triad.cl")
    program = _program.build(device, a.dtype, source, ITEMS=items, STEPS=steps, STREAMS=streams)
    groups = ceil_div(a.size, items * steps * _program.lanes(device, a.dtype))
    return device.launcher(program, "triad", (groups,), (items,), (a, b, c, scalar, np.int64(a.size)))
