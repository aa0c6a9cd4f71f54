"""The steps for OpenCL and CUDA, from one C source. Products go to cuBLAS where the device has it."""

import math
from functools import cache, partial

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._steps import Chunk, Cut, DType, Gradients, Matrices, Side, Span, Uses, in_turn
from kernelzoo.sphere._steps.array import dense
from kernelzoo.sphere._steps.chunks import filter_in_chunks
from kernelzoo.sphere._steps.kernel.programs import CLEARED, FUNCTIONS, ROWS, SQUARE, Program, upload_all

_FORMATS = {"float16": 1, "bfloat16": 2}
_GROUPS_PER_UNIT = 16  # enough to keep a GPU's compute unit busy
_CACHED_BYTES = 2**19  # half of a CPU's second-level cache


class KernelSteps:
    def __init__(self, device: Device, dtype: DType) -> None:
        self.device, self.dtype = device, dtype
        self.chunk_bytes = 2**28 if device.is_gpu else 2**23
        self._lanes = _program.lanes(device, dtype)
        self._program = cache(partial(Program, device, dtype))
        self._scratch = cache(partial(device.empty, dtype=dtype))  # it lasts for one step, so steps share it

    def pitch(self, length: int) -> int:
        """On a CPU, an odd number of vectors: that spreads the planes over the cache's sets."""
        vectors = ceil_div(length + self._lanes - 1, self._lanes)
        return length if self.device.is_gpu else (vectors | 1) * self._lanes

    def block(self, points: int) -> int:
        return 128 if self.device.is_gpu else 2 * self._lanes

    def pack(self, field: Array, rings: Array, cut: Cut) -> Launch:
        return self._move("pack", field, rings, cut)

    def unpack(self, rings: Array, field: Array, cut: Cut) -> Launch:
        return self._move("unpack", field, rings, cut)

    def clear(self, array: Array) -> Launch:
        program = self._program("dense.cl")
        groups = ceil_div(array.size, CLEARED * program.items * self._lanes)
        return program.in_groups("clear", groups, array, array.size)

    def multiply(
        self, matrices: Matrices, source: Span, target: Span, bias: Array | None = None, adds: bool = False
    ) -> Launch:
        if self.device.xp is not None:
            return dense.multiply(self.device.xp, matrices, source, target, bias, adds)
        (_, rows, columns), pitch = matrices.shape, source.pitch
        slabs = len(source.rings) * source.planes // columns
        arrays = (matrices.array, matrices.array if bias is None else bias, source.array, target.array)
        sizes = (source.offset, target.offset, *matrices.shape, *matrices.strides, slabs, pitch)
        bands, flags = slabs * ceil_div(rows, ROWS), (bias is not None, adds)
        return self._program("dense.cl").over_rows("multiply", bands, pitch, *arrays, *sizes, *flags)

    def add_outer(self, left: Span, right: Span, length: int, total: Matrices) -> Launch:
        if self.device.xp is not None:
            return dense.add_outer(self.device.xp, left, right, length, total)
        groups, rows, columns = total.shape
        slabs = len(left.rings) * left.planes // (groups * rows)
        pieces = groups * ceil_div(rows, SQUARE) * ceil_div(columns, SQUARE)
        # A GPU needs enough work groups, and a CPU few enough slabs in each for its cache.
        for_gpu = ceil_div(_GROUPS_PER_UNIT * self.device.compute_units, pieces)
        for_cpu = ceil_div(slabs * (rows + columns) * left.pitch * self.dtype.itemsize, _CACHED_BYTES)
        shares = min(slabs, for_gpu if self.device.is_gpu else for_cpu)
        sums, program = self._scratch(shares * math.prod(total.shape)), self._program("dense.cl")
        sizes = (left.offset, right.offset, *total.shape, slabs, shares, left.pitch, length)
        summing = program.in_groups("outer", shares * pieces, left.array, right.array, sums, *sizes)
        adding = (sums, total.array, *total.shape, *total.strides, shares)
        return in_turn([summing, program.over_rows("add_shares", groups * rows, columns, *adding)])

    def filter(
        self, pattern: Pattern, table: Values, source: Array, uses: Uses
    ) -> tuple[Launch, list[Chunk]]:
        return filter_in_chunks(self, pattern, table, source, uses)

    def expand(self, pattern: Pattern, table: Values, source: Array, target: Span) -> Launch:
        functions, planes = table.shape[1], source.shape[1]
        padded = np.pad(table, ((0, 0), (0, -functions % FUNCTIONS)))
        rows = len(target.rings) * ceil_div(planes, 2) * ceil_div(functions, FUNCTIONS)
        return self._filter("expand", rows, pattern, padded, source, target, planes, functions)

    def collect(self, pattern: Pattern, table: Values, source: Array, target: Span) -> Launch:
        rows = len(target.rings) * target.planes
        return self._filter("collect", rows, pattern, table, source, target, target.planes, table.shape[1])

    def attend(self, pattern: Pattern | None, queries: Side, keys: Side) -> Launch:
        return self._meet("attend", pattern, queries, keys)

    def attend_backward(
        self, pattern: Pattern | None, queries: Side, keys: Side, result: Array, gradients: Gradients
    ) -> Launch:
        readers = pattern and pattern.transposed(range(keys.vectors.shape[0]))[0]
        rings, heads, pitch = queries.exponents.shape
        means = self.device.empty((rings, 2 * heads, pitch), self.dtype)
        by_query = self._meet("query_gradients", pattern, queries, keys, means, gradients.queries, result)
        by_key = self._meet("key_gradients", readers, keys, queries, means, gradients.keys, gradients.values)
        return in_turn([by_query, by_key])

    def _move(self, kernel: str, field: Array, rings: Array, cut: Cut) -> Launch:
        program = self._program("packing.cl", FORMAT=_FORMATS.get(field.dtype.name, 0))
        count, planes, pitch = rings.shape
        groups = count * planes if self.device.is_gpu else count
        return program.in_groups(kernel, groups, field, rings, *cut, planes, pitch)

    def _filter(
        self,
        kernel: str,
        rows: int,
        pattern: Pattern,
        table: Values,
        source: Array,
        target: Span,
        *sizes: int,
    ) -> Launch:
        arrays = (*upload_all(self.device, *pattern[:3], table.astype(self.dtype)), source, target.array)
        sizes = (target.offset, len(target.rings), *sizes, target.pitch, pattern.length)
        return self._program("filtering.cl").over_rows(kernel, rows, target.pitch, *arrays, *sizes)

    def _meet(self, kernel: str, pattern: Pattern | None, owner: Side, other: Side, *rest: Array) -> Launch:
        program = self._program("attention.cl", IS_GLOBAL=pattern is None)
        rings, heads, pitch = owner.exponents.shape
        reach = (
            [*upload_all(self.device, *pattern[:3]), pattern.length] if pattern else [other.vectors.shape[0]]
        )
        sizes = (rings, heads, *owner.depths, pitch, self.dtype.type(owner.scale))
        return program.over_rows(kernel, rings * heads, pitch, *owner, *other, *reach, *sizes, *rest)
