"""The innermost loop of every matrix product for Numba: a few rows of c accumulate in registers.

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

from kernelzoo._geometry import LINE_BYTES, TILE_ROWS
from kernelzoo._simd import (
    _FEATURES,
    REGISTER_BYTES,
    REGISTER_COUNT,
    _call_llvm,
    _first_lanes,
    _repeat,
    emit_prefetch,
)

# A tile's row, in registers. Six rows take three quarters of them, and the operands the rest.
ROW = REGISTER_COUNT // 8
ROW_BYTES = ROW * REGISTER_BYTES
CHUNK = 16  # steps of k, between two rounds of prefetching
HAS_BYTE_DOTS = "+avx512vnni" in _FEATURES or ("+avxvnni" in _FEATURES and REGISTER_BYTES == 32)
HAS_BFLOAT_DOTS = "+avx512bf16" in _FEATURES

_HEIGHTS = (2, 4, TILE_ROWS)
_BYTES_AHEAD = 4096  # of b, where the rows are so few that its traffic is the bound
_INT32, _INT64, _POINTER = ir.IntType(32), ir.IntType(64), cgutils.voidptr_t


class Kind(IntEnum):
    reals = 0
    short_pairs = 1
    unsigned_by_signed = 2
    signed_by_unsigned = 3
    bfloat_pairs = 4


def tile_width(dtype: np.dtype[Any]) -> int:
    return ROW_BYTES // dtype.itemsize


@intrinsic(prefer_literal=True)
def multiply_tile(
    typing: Any, itemsize: Any, kind: Any, shape: Any, a: Any, b: Any, c: Any, ahead: Any
) -> Any:
    """Up to TILE_ROWS rows of a, times a panel of b. `itemsize` and `kind` are constants.

    `shape` is the rows, the columns and the depth. Addresses and strides are in bytes:

    - `a` is an address, and the strides of the rows and of k.
    - `b` is an address, the stride of k, and the address of a row at which the sums start, or 0.
    - `c` is an address, the stride of the rows, and whether to add to it.
    - `ahead` is what to prefetch: the address, stride and number of some rows like a's, and then another
      address, with the cache lines of it for each CHUNK.
    """
    if not isinstance(itemsize, types.IntegerLiteral) or not isinstance(kind, types.IntegerLiteral):
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        groups = [cgutils.unpack_tuple(builder, each) for each in args[2:]]
        _Tile(builder, itemsize.literal_value, Kind(kind.literal_value), groups).emit()

    integers = (types.UniTuple(types.int64, count) for count in (3, 3, 3, 3, 5))
    return types.none(itemsize, kind, *integers), emit


class _Tile:
    def __init__(self, builder: Any, itemsize: int, kind: Kind, groups: Sequence[Any]) -> None:
        self.b, self.itemsize, self.kind = builder, itemsize, kind
        (self.rows, self.columns, self.depth), self.left, self.right, self.result, self.ahead = groups
        self.real, self.lanes = (
            ir.FloatType() if itemsize == 4 else ir.DoubleType(),
            REGISTER_BYTES // itemsize,
        )
        self.suffix = f"v{self.lanes}f{8 * itemsize}.p0"
        self.register = ir.VectorType(self.real, self.lanes)
        self.words = ir.VectorType(_INT32, REGISTER_BYTES // 4)
        self.sums = [
            [cgutils.alloca_once(builder, self.register) for _ in range(ROW)] for _ in range(TILE_ROWS)
        ]

    def emit(self) -> None:
        """There is a loop for each size of tile. Words come in whole panels."""
        b, widths = self.b, range(1 if self.kind == Kind.reals else ROW, ROW + 1)
        self._start()
        end = b.append_basic_block("summed")
        height = b.and_(b.add(self.rows, _INT64(1)), _INT64(-2))
        width = b.udiv(b.add(self.columns, _INT64(self.lanes - 1)), _INT64(self.lanes))
        switch = b.switch(b.add(b.mul(width if len(widths) > 1 else _INT64(ROW), _INT64(8)), height), end)
        for registers in widths:
            for rows in _HEIGHTS:
                block = b.append_basic_block(f"tile{rows}x{registers}")
                switch.add_case(_INT64(8 * registers + rows), block)
                b.position_at_end(block)
                self._sum(rows, registers)
                b.branch(end)
        b.position_at_end(end)
        self._store()

    def _at(self, address: Any, offset: int, pointee: Any) -> Any:
        return self.b.inttoptr(self.b.add(address, _INT64(offset)), pointee.as_pointer())

    def _row(self, matrix: Sequence[Any], row: Any) -> Any:
        return self.b.add(matrix[0], self.b.mul(matrix[1], row))

    def _smaller(self, x: Any, y: Any) -> Any:
        return self.b.select(self.b.icmp_signed("<", x, y), x, y)

    def _starts(self, matrix: Sequence[Any], height: int) -> list[Any]:
        """A tile that overhangs repeats the last row."""
        last = self.b.sub(self.rows, _INT64(1))
        return [self._row(matrix, self._smaller(_INT64(row), last)) for row in range(height)]

    def _prefetch(self, address: Any, offset: int = 0, level: int = 1) -> None:
        emit_prefetch(self.b, self._at(address, offset, _POINTER.pointee), level)

    def _load_row(self, address: Any, registers: int) -> list[Any]:
        places = (self._at(address, index * REGISTER_BYTES, self.register) for index in range(registers))
        return [self.b.load(place, align=1) for place in places]

    def _start(self) -> None:
        b = self.b
        for start, sums in zip(self._starts(self.result, TILE_ROWS), self.sums, strict=True):
            for offset in range(0, ROW_BYTES, LINE_BYTES):
                self._prefetch(start, offset, level=2)
            for total in sums:
                b.store(self.register(None), total)
        if self.kind == Kind.unsigned_by_signed:
            with b.if_then(b.icmp_signed("!=", self.right[2], _INT64(0)), likely=False):
                for index, first in enumerate(self._load_row(self.right[2], ROW)):
                    for sums in self.sums:
                        b.store(first, sums[index])

    def _sum(self, height: int, registers: int) -> None:
        b, starts = self.b, self._starts(self.left, height)
        with cgutils.for_range_slice(b, _INT64(0), self.depth, _INT64(CHUNK)) as (front, chunk):
            self._fetch_for_later(front, chunk)
            end = self._smaller(b.add(front, _INT64(CHUNK)), self.depth)
            with cgutils.for_range_slice(b, front, end, _INT64(1)) as (step, _):
                panel, offset = self._row(self.right, step), b.mul(step, self.left[2])
                for line in range(0, registers * REGISTER_BYTES, LINE_BYTES) if height == _HEIGHTS[0] else ():
                    self._prefetch(panel, _BYTES_AHEAD + line)
                values = self._load_row(panel, registers)
                for start, sums in zip(starts, self.sums, strict=False):
                    factor = _repeat(
                        b, b.load(self._at(b.add(start, offset), 0, self.real), align=1), self.lanes
                    )
                    for total, each in zip(sums, values, strict=False):
                        b.store(self._add_product(b.load(total), factor, each), total)
                loop_end = b.block
            self._keep_rolled(loop_end)

    def _keep_rolled(self, block: Any) -> None:
        """Unrolling the loop that this block ends would only take time to compile."""
        module = self.b.module
        loop = module.add_metadata([f"loop{len(module.metadata)}"])
        loop.operands = (loop, module.add_metadata(["llvm.loop.unroll.disable"]))
        block.terminator.set_metadata("llvm.loop", loop)

    def _fetch_for_later(self, front: Any, chunk: Any) -> None:
        b, (*rows, count, address, lines) = self.b, self.ahead
        with cgutils.for_range(b, count) as loop:
            start = b.add(self._row(rows, loop.index), b.mul(front, _INT64(self.itemsize)))
            for offset in range(0, CHUNK * self.itemsize, LINE_BYTES):
                self._prefetch(start, offset, level=2)
            loop_end = b.block
        self._keep_rolled(loop_end)
        with cgutils.for_range(b, lines) as loop:
            self._prefetch(
                b.add(address, b.mul(b.add(b.mul(chunk, lines), loop.index), _INT64(LINE_BYTES))), level=2
            )
            loop_end = b.block
        self._keep_rolled(loop_end)

    def _add_product(self, total: Any, x: Any, y: Any) -> Any:
        b, kind, bits = self.b, self.kind, 8 * REGISTER_BYTES
        if kind == Kind.reals:
            return b.fadd(total, b.fmul(x, y, flags=("contract",)), flags=("contract",))
        if kind == Kind.short_pairs:
            return self._add(total, self._dots_of_pairs(x, y))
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

    def _add(self, x: Any, y: Any) -> Any:
        b = self.b
        if self.kind in (Kind.reals, Kind.bfloat_pairs):
            return b.fadd(x, y)
        return b.bitcast(b.add(b.bitcast(x, self.words), b.bitcast(y, self.words)), self.register)

    def _store(self) -> None:
        b, starts = self.b, self._starts(self.result, TILE_ROWS)
        for index in range(ROW):
            count = b.sub(self.columns, _INT64(index * self.lanes))
            places = [self._at(start, index * REGISTER_BYTES, self.register) for start in starts]
            sums = [row[index] for row in self.sums]
            with b.if_else(b.icmp_signed(">=", count, _INT64(self.lanes)), likely=True) as (whole, part):
                with whole:
                    self._store_column(places, sums, None)
                with part, b.if_then(b.icmp_signed(">", count, _INT64(0))):
                    self._store_column(places, sums, _first_lanes(b, count, self.lanes))

    def _store_column(self, places: Sequence[Any], sums: Sequence[Any], mask: Any) -> None:
        """Loads go first, since one waits for an earlier store to a multiple of 4 KiB away.

        Stores go from the bottom up, so that the last row overwrites those that overhang.
        """
        b = self.b
        with b.if_then(b.icmp_signed("!=", self.result[2], _INT64(0))):
            for place, total in zip(places, sums, strict=True):
                b.store(self._add(b.load(total), self._load(place, mask)), total)
        for place, total in zip(reversed(places), reversed(sums), strict=True):
            if mask is None:
                b.store(b.load(total), place, align=1)
            else:
                name = f"llvm.masked.store.{self.suffix}"
                _call_llvm(b, name, ir.VoidType(), b.load(total), place, _INT32(1), mask)

    def _load(self, place: Any, mask: Any) -> Any:
        if mask is None:
            return self.b.load(place, align=1)
        name = f"llvm.masked.load.{self.suffix}"
        return _call_llvm(self.b, name, self.register, place, _INT32(1), mask, self.register(None))
