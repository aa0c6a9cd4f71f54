"""The steps for Numba. Vectors run along a ring, so any number of channels fills them.

The products are tiles in registers, not calls to BLAS: its threads would compete with those of `prange`.
"""

from functools import partial

import numpy as np

from kernelzoo._callbacks import Bound
from kernelzoo._geometry import LINE_BYTES, round_up
from kernelzoo._simd import REGISTER_BYTES
from kernelzoo._tile import tile_width
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._steps import (
    Chunk,
    Cut,
    DType,
    Gradients,
    Matrices,
    Mixing,
    Outer,
    Side,
    Span,
    Uses,
    in_turn,
)
from kernelzoo.sphere._steps.numba import dense, filtering, global_attention, local_attention, packing, stages

# A few rings, so that threads seldom share one: its rows would pass between their caches.
_CHUNK_BYTES_PER_THREAD = 2**21
# Of each filtered plane in a part. The narrower one serves if it lets all of them stay in the cache.
_PART_BYTES, _WIDE_PART_BYTES = 512, 1536
_CACHED_BYTES = 2**19


class NumbaSteps:
    def __init__(self, device: Device, dtype: DType) -> None:
        self.device, self.dtype = device, dtype
        self.chunk_bytes = _CHUNK_BYTES_PER_THREAD * device.compute_units

    def pitch(self, length: int) -> int:
        """Whole tiles, which every step computes, and then a little that only `pack` fills.

        That spreads the planes over the cache's sets, and lets `expand` read two registers at a time.
        """
        lanes = REGISTER_BYTES // self.dtype.itemsize
        margin = min(LINE_BYTES // self.dtype.itemsize, tile_width(self.dtype) // 2)
        return round_up(length + lanes - 1, tile_width(self.dtype)) + margin

    def block(self, points: int) -> int:
        return global_attention.ring_length(tile_width(self.dtype))

    def pack(self, field: Array, rings: Array, cut: Cut) -> Launch:
        return packing.bind(packing.pack, self.device, field, rings, cut)

    def unpack(self, rings: Array, field: Array, cut: Cut) -> Launch:
        return packing.bind(packing.unpack, self.device, field, rings, cut)

    def clear(self, array: Array) -> Launch:
        return partial(array.fill, 0)

    def multiply(
        self, matrices: Matrices, source: Span, target: Span, bias: Array | None = None, adds: bool = False
    ) -> Launch:
        rings, width, columns = source.view, tile_width(self.dtype), matrices.shape[2]
        next_slabs = _addresses(rings) + columns * source.pitch * self.dtype.itemsize
        mixing = Mixing(matrices, target.view, bias)
        stage = dense.mixing_stage(mixing, stages.in_rings(rings), next_slabs, columns, adds)
        return self._run_alone(stage, rings, source.pitch // width * width)

    def add_outer(self, left: Span, right: Span, length: int, total: Matrices) -> Launch:
        outer = Outer(left.view, total)
        stage, before, after = dense.outer_stage(self.device, outer, stages.in_rings(right.view), length)
        return in_turn([before, self._run_alone(stage, left.view, length), after])

    def _run_alone(self, stage: Bound, rings: Array, columns: int) -> Launch:
        part = stages.widest_part(self.device, rings, columns)
        return stages.run(self.device, [stage], np.ones(len(rings)), columns, part)

    def filter(
        self, pattern: Pattern, table: Values, source: Array, uses: Uses
    ) -> tuple[Launch, list[Chunk]]:
        rings, planes, size = len(pattern.counts), source.shape[1] * table.shape[1], self.dtype.itemsize
        part = (_PART_BYTES if planes * _PART_BYTES <= _CACHED_BYTES else _WIDE_PART_BYTES) // size
        part = min(part, round_up(pattern.length, tile_width(self.dtype)))
        kept: list[Chunk] = []
        if uses.keeps:
            kept = [
                (range(rings), Span.whole(self.device.empty((rings, planes, source.shape[2]), self.dtype)))
            ]
            filtered = stages.in_rings(kept[0][1].array)
        else:
            filtered = stages.in_scratch(self.device, source, planes, part + LINE_BYTES // size)
        stage, costs = filtering.expanding_stage(pattern, table, source, filtered)
        in_order, before, after = [stage], [], []
        if mixing := uses.mixing:
            last_read = np.zeros(rings, int)
            np.maximum.at(last_read, pattern.owners, pattern.rings)
            ahead, inputs = (
                _addresses(source)[np.roll(last_read, -1)],
                mixing.matrices.shape[2] // table.shape[1],
            )
            in_order.append(dense.mixing_stage(mixing, filtered, ahead, inputs))
            costs = costs + mixing.matrices.shape[1]
        if outer := uses.outer:
            stage, clear, add_up = dense.outer_stage(self.device, outer, filtered, pattern.length)
            in_order, before, after = [*in_order, stage], [clear], [add_up]
            costs = costs + outer.total.shape[1]
        columns = round_up(pattern.length, REGISTER_BYTES // size)
        return in_turn([*before, stages.run(self.device, in_order, costs, columns, part), *after]), kept

    def collect(self, pattern: Pattern, table: Values, source: Array, target: Span) -> Launch:
        return filtering.collect(self.device, pattern, table, source, target.view)

    def attend(self, pattern: Pattern | None, queries: Side, keys: Side) -> Launch:
        if pattern is None:
            return global_attention.forward(self.device, queries, keys)
        return local_attention.forward(self.device, pattern, queries, keys)

    def attend_backward(
        self, pattern: Pattern | None, queries: Side, keys: Side, result: Array, gradients: Gradients
    ) -> Launch:
        if pattern is None:
            return global_attention.backward(self.device, queries, keys, result, gradients)
        return local_attention.backward(self.device, pattern, queries, keys, result, gradients)


def _addresses(rings: Array) -> Array:
    return rings.ctypes.data + np.arange(len(rings)) * rings.strides[0]
