"""The innermost loop of a matrix product for Numba: a few rows of c accumulate in registers.

A lane may hold a *word* in place of a number: two 16-bit integers or, where the processor has dot-product
instructions, four bytes or two bfloat16. Integer sums are kept as the bits of floats, and wrap.
"""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernelzoo._geometry import LINE_BYTES, round_up
from kernelzoo._simd import (
    _FEATURES,
    REGISTER_BYTES,
    REGISTER_COUNT,
    _call_llvm,
    _first_lanes,
    _repeat,
    address_of,
    array_at,
    helper,
    inlined,
    lanes,
    load_part,
    store,
)
from kernelzoo.device import Array
from kernelzoo.linalg.gemm._blocking import TILE_ROWS

# A tile's row, in registers. Six rows take three quarters of them, and the operands the rest.
ROW = REGISTER_COUNT // 8
ROW_BYTES = ROW * REGISTER_BYTES
CHUNK = 16  # steps of k, between two rounds of prefetching
HAS_BYTE_DOTS = "+avx512vnni" in _FEATURES or ("+avxvnni" in _FEATURES and REGISTER_BYTES == 32)
HAS_BFLOAT_DOTS = "+avx512bf16" in _FEATURES

Place = tuple[int, int]  # an address, and the bytes from one row or panel to the next

_CONFLICT_BYTES = 2048  # rows so far apart share sets of the first-level cache
_LEAST_PANELS_TO_COPY = 4
_HEIGHTS = (2, 4, TILE_ROWS)
_BYTES_AHEAD = 2048  # of b, where the rows are so few that its traffic is the bound
_INT32, _INT64, _POINTER = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t


class Kind(IntEnum):
    reals = 0
    short_pairs = 1
    unsigned_by_signed = 2
    signed_by_unsigned = 3
    bfloat_pairs = 4


_KINDS_OF_WORDS = [Kind.short_pairs]
if HAS_BYTE_DOTS:
    _KINDS_OF_WORDS += [Kind.unsigned_by_signed, Kind.signed_by_unsigned]
if HAS_BFLOAT_DOTS:
    _KINDS_OF_WORDS.append(Kind.bfloat_pairs)


@helper
def gather_rows(work: Array, start: int, a: Place, rows: int, depth: int, panels: int) -> Place:
    """Where the tiles of a strip should read its rows of a. Rows that would evict each other are copied."""
    if a[1] % _CONFLICT_BYTES or panels < _LEAST_PANELS_TO_COPY:
        return a
    stride = -(-depth // lanes(work, ROW)) * lanes(work, ROW) + LINE_BYTES // work.itemsize
    for row in range(rows):
        source = array_at(work, a[0] + row * a[1], np.int64(0))
        for step in range(0, depth, lanes(work, ROW)):
            store(work, start + row * stride + step, load_part(source, step, depth - step, ROW))
    return address_of(work, start), stride * work.itemsize


def gathered_size(depth: int, itemsize: int) -> int:
    return TILE_ROWS * (round_up(depth * itemsize, max(ROW_BYTES, LINE_BYTES)) + LINE_BYTES) // itemsize


@inlined
def rows_for(gathered: Place, a: Place, panel: int, panels: int) -> tuple[int, ...]:
    """The rows that a tile reads, and then its share of the next strip's, which it prefetches."""
    each = -(-TILE_ROWS // panels)
    first = panel * each
    return gathered[0], gathered[1], a[0] + (TILE_ROWS + first) * a[1], a[1], min(each, TILE_ROWS - first)


@intrinsic(prefer_literal=True)
def multiply_tile(typing: Any, like: Any, kind: Any, shape: Any, a: Any, b: Any, c: Any, ahead: Any) -> Any:
    """Up to TILE_ROWS rows of a, times a panel of b. Addresses and strides are in bytes.

    `shape` is the rows, the columns and the depth. `a` is from `rows_for`. `b` is the panel's address, and
    that of a row at which the sums start, or 0. `c` is an address, a row's stride, and whether to add to it.
    `ahead` is an address to prefetch from, and the cache lines of it for each CHUNK.
    """
    kinds = [Kind.reals]
    if like.dtype == types.float32 and not isinstance(kind, types.IntegerLiteral):
        kinds += _KINDS_OF_WORDS

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        groups = [cgutils.unpack_tuple(builder, each) for each in args[2:]]
        _Tile(builder, context.get_value_type(like.dtype), like.dtype.bitwidth // 8, groups).emit(
            args[1], kinds
        )

    integers = (types.UniTuple(types.int64, count) for count in (3, 5, 2, 3, 2))
    return types.none(like, kind, *integers), emit


class _Tile:
    def __init__(self, builder: Any, real: Any, itemsize: int, groups: Sequence[Any]) -> None:
        self.b, self.real, self.itemsize = builder, real, itemsize
        (self.rows, self.columns, self.depth), self.left, self.right, self.result, self.ahead = groups
        self.lanes = REGISTER_BYTES // itemsize
        self.suffix = f"v{self.lanes}f{8 * itemsize}.p0"
        self.register, self.words = (
            ir.VectorType(real, self.lanes),
            ir.VectorType(_INT32, REGISTER_BYTES // 4),
        )
        self.sums = [
            [cgutils.alloca_once(builder, self.register) for _ in range(ROW)] for _ in range(TILE_ROWS)
        ]

    def emit(self, kind: Any, kinds: Sequence[Kind]) -> None:
        b = self.b
        self._start()
        end = b.append_basic_block("summed")
        height = b.and_(b.add(self.rows, _INT64(1)), _INT64(-2))
        switch = b.switch(b.add(b.mul(kind, _INT64(8)), height), end)
        for each in kinds:
            for rows in _HEIGHTS:
                block = b.append_basic_block(f"{each.name}{rows}")
                switch.add_case(_INT64(8 * each + rows), block)
                b.position_at_end(block)
                self._sum(each, rows)
                b.branch(end)
        b.position_at_end(end)
        self._store(kind if len(kinds) > 1 else None)

    def _at(self, address: Any, offset: int, pointee: Any) -> Any:
        return self.b.inttoptr(self.b.add(address, _INT64(offset)), pointee.as_pointer())

    def _row(self, matrix: Sequence[Any], row: Any) -> Any:
        return self.b.add(matrix[0], self.b.mul(matrix[1], row))

    def _starts(self, matrix: Sequence[Any], height: int) -> list[Any]:
        """A tile that overhangs repeats the last row, whose sums are never stored."""
        b, last = self.b, self.b.sub(self.rows, _INT64(1))
        rows = (b.select(b.icmp_signed("<", _INT64(row), last), _INT64(row), last) for row in range(height))
        return [self._row(matrix, row) for row in rows]

    def _prefetch(self, address: Any, offset: int = 0, level: int = 1) -> None:
        pointer = self._at(address, offset, _POINTER.pointee)
        _call_llvm(
            self.b, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT32(0), _INT32(4 - level), _INT32(1)
        )

    def _start(self) -> None:
        b = self.b
        for row, sums in enumerate(self.sums):
            for offset in range(0, ROW_BYTES, LINE_BYTES):
                self._prefetch(self._row(self.result, _INT64(row)), offset, level=2)
            for total in sums:
                b.store(self.register(None), total)
        with b.if_then(b.icmp_signed("!=", self.right[1], _INT64(0)), likely=False):
            for sums in self.sums:
                for index, total in enumerate(sums):
                    b.store(
                        b.load(self._at(self.right[1], index * REGISTER_BYTES, self.register), align=1), total
                    )

    def _sum(self, kind: Kind, height: int) -> None:
        b, starts = self.b, self._starts(self.left, height)
        with cgutils.for_range_slice(b, _INT64(0), self.depth, _INT64(CHUNK)) as (front, chunk):
            self._fetch_for_later(front, chunk)
            end = b.add(front, _INT64(CHUNK))
            end = b.select(b.icmp_signed("<", end, self.depth), end, self.depth)
            with cgutils.for_range_slice(b, front, end, _INT64(1)) as (step, _):
                panel, offset = (
                    b.add(self.right[0], b.mul(step, _INT64(ROW_BYTES))),
                    b.mul(step, _INT64(self.itemsize)),
                )
                for line in range(0, ROW_BYTES, LINE_BYTES) if height == _HEIGHTS[0] else ():
                    self._prefetch(panel, _BYTES_AHEAD + line)
                values = [
                    b.load(self._at(panel, index * REGISTER_BYTES, self.register), align=1)
                    for index in range(ROW)
                ]
                for start, sums in zip(starts, self.sums, strict=False):
                    factor = _repeat(
                        b, b.load(self._at(b.add(start, offset), 0, self.real), align=1), self.lanes
                    )
                    for total, each in zip(sums, values, strict=True):
                        b.store(self._add_product(kind, b.load(total), factor, each), total)

    def _fetch_for_later(self, front: Any, chunk: Any) -> None:
        """The rows of the next tile, and the caller's choice."""
        b, (address, lines) = self.b, self.ahead
        with cgutils.for_range(b, self.left[4]) as loop:
            start = b.add(self._row(self.left[2:], loop.index), b.mul(front, _INT64(self.itemsize)))
            for offset in range(0, CHUNK * self.itemsize, LINE_BYTES):
                self._prefetch(start, offset, level=2)
        with cgutils.for_range(b, lines) as loop:
            self._prefetch(
                b.add(address, b.mul(b.add(b.mul(chunk, lines), loop.index), _INT64(LINE_BYTES))), level=2
            )

    def _add_product(self, kind: Kind, total: Any, x: Any, y: Any) -> Any:
        b, bits = self.b, 8 * REGISTER_BYTES
        if kind == Kind.reals:
            return b.fadd(total, b.fmul(x, y, flags=("contract",)), flags=("contract",))
        if kind == Kind.short_pairs:
            return b.bitcast(b.add(b.bitcast(total, self.words), self._dots_of_pairs(x, y)), self.register)
        x, y = (
            b.bitcast(each, self.words) for each in ((y, x) if kind == Kind.signed_by_unsigned else (x, y))
        )
        if kind == Kind.bfloat_pairs:
            return _call_llvm(b, f"llvm.x86.avx512bf16.dpbf16ps.{bits}", self.register, total, x, y)
        total = _call_llvm(
            b, f"llvm.x86.avx512.vpdpbusd.{bits}", self.words, b.bitcast(total, self.words), x, y
        )
        return b.bitcast(total, self.register)

    def _dots_of_pairs(self, x: Any, y: Any) -> Any:
        """In portable terms, of which LLVM makes one `pmaddwd` on x86."""
        b, count = self.b, 2 * self.words.count
        shorts, wide = ir.VectorType(ir.IntType(16), count), ir.VectorType(_INT32, count)
        products = b.mul(*(b.sext(b.bitcast(each, shorts), wide) for each in (x, y)))
        halves = (self.words(list(range(first, count, 2))) for first in (0, 1))
        return b.add(*(b.shuffle_vector(products, products, half) for half in halves))

    def _store(self, kind: Any) -> None:
        """Loads go first, since one waits for an earlier store to a multiple of 4 KiB away."""
        b = self.b
        with b.if_else(b.icmp_signed(">=", self.columns, _INT64(ROW * self.lanes)), likely=True) as branches:
            for branch, is_whole in zip(branches, (True, False), strict=True):
                with branch:
                    counts = (b.sub(self.columns, _INT64(index * self.lanes)) for index in range(ROW))
                    masks = [None if is_whole else _first_lanes(b, count, self.lanes) for count in counts]
                    with b.if_then(b.icmp_signed("!=", self.result[2], _INT64(0))):
                        self._add_earlier(kind, masks)
                    for row in range(TILE_ROWS):
                        with b.if_then(b.icmp_signed("<", _INT64(row), self.rows), likely=True):
                            self._store_row(row, masks)

    def _add_earlier(self, kind: Any, masks: Sequence[Any]) -> None:
        b = self.b
        earlier = [
            (total, self._load(self._at(start, index * REGISTER_BYTES, self.register), mask))
            for sums, start in zip(self.sums, self._starts(self.result, TILE_ROWS), strict=True)
            for index, (total, mask) in enumerate(zip(sums, masks, strict=True))
        ]

        def add(as_type: Any, operation: Any) -> None:
            for total, old in earlier:
                both = operation(b.bitcast(b.load(total), as_type), b.bitcast(old, as_type))
                b.store(b.bitcast(both, self.register), total)

        if kind is None:
            add(self.register, b.fadd)
            return
        is_integer = b.icmp_unsigned("<", b.sub(kind, _INT64(1)), _INT64(Kind.signed_by_unsigned.value))
        with b.if_else(is_integer) as (integers, reals):
            with integers:
                add(self.words, b.add)
            with reals:
                add(self.register, b.fadd)

    def _load(self, place: Any, mask: Any) -> Any:
        if mask is None:
            return self.b.load(place, align=1)
        name = f"llvm.masked.load.{self.suffix}"
        return _call_llvm(self.b, name, self.register, place, _INT32(1), mask, self.register(None))

    def _store_row(self, row: int, masks: Sequence[Any]) -> None:
        b, start = self.b, self._row(self.result, _INT64(row))
        for index, (total, mask) in enumerate(zip(self.sums[row], masks, strict=True)):
            value, place = b.load(total), self._at(start, index * REGISTER_BYTES, self.register)
            if mask is None:
                b.store(value, place, align=1)
            else:
                name = f"llvm.masked.store.{self.suffix}"
                _call_llvm(b, name, ir.VoidType(), value, place, _INT32(1), mask)
