"""Running several steps on one part of a ring before the next part, so that it stays in a thread's cache.

A *stage* is a callback `work(thread, ring, left, right, frame)`, for the columns from `left` up to `right`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kernelzoo._callbacks import Bound, Frame, arguments_of, call, in_parallel
from kernelzoo._geometry import LINE_BYTES, ceil_div, round_up
from kernelzoo._simd import inlined
from kernelzoo._tile import tile_width
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._shares import share_out
from kernelzoo.sphere._steps import DType

_RINGS_PER_THREAD = 8  # from here on, whole rings are shared evenly enough
_GAP_BYTES = 2**16  # after a thread's scratch, or its prefetches would take the next one's cache lines


class Planes(NamedTuple):
    """Where a stage finds the planes of its part: a flat array, and strides in elements."""

    array: Array
    by_thread: int
    by_ring: int
    by_column: int
    pitch: int


def in_rings(array: Array) -> Planes:
    return Planes(array.ravel(), 0, array[0].size, 1, array.shape[2])


def scratch_for(device: Device, threads: int, size: int, dtype: DType) -> Array:
    """A row of at least `size` elements for each thread."""
    row_bytes = round_up(size * dtype.itemsize + _GAP_BYTES, LINE_BYTES)
    return device.empty((threads, row_bytes // dtype.itemsize), dtype)


def in_scratch(device: Device, like: Array, planes: int, pitch: int) -> Planes:
    """Room for each thread, which all its parts take in turn."""
    scratch = scratch_for(device, device.compute_units, planes * pitch, like.dtype)
    return Planes(scratch.ravel(), scratch.shape[1], 0, 0, pitch)


@inlined
def corner(planes: Planes, thread: int, ring: int, left: int) -> int:
    """The position of a part's first column, in its first plane."""
    return thread * planes.by_thread + ring * planes.by_ring + left * planes.by_column


def widest_part(device: Device, rings: Array, columns: int) -> int:
    """Whole rings lie in the order of memory, so they are cut only if they are few."""
    parts = 1 if len(rings) >= _RINGS_PER_THREAD * device.compute_units else device.compute_units
    return round_up(ceil_div(columns, parts), tile_width(rings.dtype))


def run(device: Device, stages: Sequence[Bound], costs: Array, columns: int, part: int) -> Launch:
    """`costs` has an element for each ring, whose first `columns` are cut into parts of at most `part`."""
    widths = np.minimum(part, columns - np.arange(0, columns, part))
    shares = share_out(np.outer(costs, widths).ravel(), device.compute_units)
    addresses = np.array([stage[:2] for stage in stages], np.int64)
    spread = in_parallel(_run, len(shares) - 1, shares, addresses, columns, part)

    def launch(_memory: object = stages) -> None:
        spread()

    return launch


def _run(thread: int, frame: Frame) -> None:
    shares, stages, columns, part = arguments_of(frame)
    parts = (columns + part - 1) // part
    for task in range(shares[thread], shares[thread + 1]):
        ring, left = task // parts, task % parts * part
        for stage in range(len(stages)):
            call(stages[stage, 0], (thread, ring, left, min(left + part, columns), stages[stage, 1]))
