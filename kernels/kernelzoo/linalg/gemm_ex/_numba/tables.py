"""Streaming reordered 4-bit weights through tables.

A column has one scale and one zero point, so its weights take 16 values, each exact in bfloat16. With the
column stored along k, two byte shuffles look up 32 of them at once. That takes about a third of the
instructions of expanding and rounding each weight.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernelzoo._simd import _FEATURES, emit_prefetch, helper, lanes, store, zeros
from kernelzoo._tile import ROW
from kernelzoo.device import Array
from kernelzoo.linalg.gemm_ex import _array
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._numba.conversions import Lanes
from kernelzoo.linalg.gemm_ex._numba.layout import LINES, RIGHT, RIGHT_STEP, STRIP
from kernelzoo.linalg.gemm_ex._numba.steps import apply_step
from kernelzoo.linalg.gemm_ex._plan import Matrix

BLOCK = 64  # weights in a register
_HAS_SHUFFLE = "+avx2" in _FEATURES
_LEAST_DEPTH = 512  # making a table takes as many instructions as it saves on a few hundred weights
_BYTES_AHEAD = 2048
_INT4 = int(Format.int4)
_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def suits(right: Matrix) -> bool:
    return _HAS_SHUFFLE and right.format.bits == 4 and right.tag == "reorder" and right.rows >= _LEAST_DEPTH


def lay_out_columns(matrix: Matrix, packed: Array) -> None:
    """Into (batch, columns, bytes), each block so ordered that the shuffles leave it in the order of k."""
    columns = _array.elements(np, matrix, len(packed)).swapaxes(1, 2)
    padded = np.pad(columns, ((0, 0), (0, 0), (0, -matrix.rows % BLOCK)))
    low, high = padded.reshape(-1, 2, 2, 2, 2, 4).transpose(1, 0, 4, 2, 5, 3)
    packed[...] = (low & 15 | high << 4).reshape(packed.shape)


@helper
def look_up_run(work: Array, views: Array, a: Array, run: tuple[int, ...], area: tuple[int, ...]) -> None:
    """Store the sums over all of k. The rows of `a` are `length` apart, and end in zeros."""
    item, length, sums = run
    _, left, rows, columns = area
    b, width = views[RIGHT], lanes(work, ROW)
    for first in range(0, columns, width):
        count = min(width, columns - first)
        for code in range(16):
            value = code - 16 if b.format == _INT4 and code >= 8 else code
            store(work, LINES + code * width, zeros(work, ROW) + value)
        block, part = (np.int64(LINES), width, width), (np.int64(0), left + first, np.int64(16), count)
        apply_step(work, views, np.int64(RIGHT_STEP), block, part)
        for column in range(count):
            address = b.address + (item * b.item_stride + (left + first + column) * b.row_stride) // 2
            for row in range(rows):
                total = _dot(work, LINES + column, width, a, row * length, address, b.row_stride // BLOCK)
                work[sums + row * STRIP + first + column] = total


@intrinsic
def _dot(
    typing: Any, work: Any, table: Any, table_stride: Any, a: Any, in_a: Any, address: Any, blocks: Any
) -> Any:
    """A row of `a` times the column of codes at `address`, whose 16 values are in `work`."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        if work.dtype != types.float32 or not _HAS_SHUFFLE:  # never reached, but the code around it compiles
            return context.get_constant(work.dtype, 0)
        _, table, table_stride, _, in_a, address, blocks = args
        values, row = (context.make_array(work)(context, b, args[index]).data for index in (0, 3))
        tables, eight = _byte_tables(b, b.gep(values, [table]), table_stride), Lanes(b, 8)
        totals = [cgutils.alloca_once_value(b, eight.float(0)) for _ in range(BLOCK // 8)]
        with cgutils.for_range(b, blocks) as loop:
            codes = b.inttoptr(b.add(address, b.mul(loop.index, _INT64(BLOCK // 2))), _BYTE.as_pointer())
            emit_prefetch(b, b.gep(codes, [_INT64(_BYTES_AHEAD)]))
            factors = b.gep(row, [b.add(in_a, b.mul(loop.index, _INT64(BLOCK)))])
            for index, (total, weights) in enumerate(zip(totals, _weights(b, tables, codes), strict=True)):
                x = b.load(b.bitcast(b.gep(factors, [_INT64(8 * index)]), eight.floats.as_pointer()), align=1)
                product = b.fmul(x, weights, flags=("contract",))
                b.store(b.fadd(b.load(total), product, flags=("contract",)), total)
        vector = _sum_in_pairs(b, [b.load(total) for total in totals])
        return _sum_in_pairs(b, [b.extract_element(vector, _INT32(lane)) for lane in range(8)])

    return work.dtype(work, types.int64, types.int64, a, *[types.int64] * 3), emit


def _byte_tables(b: Any, first: Any, stride: Any) -> list[Any]:
    """The low and the high bytes of 16 values as bfloat16, each in both halves of a register."""
    values = Lanes(b, 16).float(0)
    for code in range(16):
        values = b.insert_element(values, b.load(b.gep(first, [b.mul(stride, _INT64(code))])), _INT32(code))
    bytes_ = b.bitcast(values, ir.VectorType(_BYTE, 64))
    places = (Lanes(b, 32).integers([lane % 16 * 4 + byte for lane in range(32)]) for byte in (2, 3))
    return [b.shuffle_vector(bytes_, bytes_, each) for each in places]


def _weights(b: Any, tables: list[Any], codes: Any) -> list[Any]:
    """A block, as vectors of eight floats."""
    eight, register = Lanes(b, 8), ir.VectorType(_BYTE, 32)
    kind = ir.FunctionType(register, [register, register])
    shuffle = cgutils.get_or_insert_function(b.module, kind, "llvm.x86.avx2.pshuf.b")
    both = b.load(b.bitcast(codes, register.as_pointer()), align=1)
    vectors = []
    for nibbles in (b.and_(both, register([15] * 32)), b.lshr(both, register([4] * 32))):
        low, high = (b.call(shuffle, [table, nibbles]) for table in tables)
        for first in (0, 8):  # interleaving stays within each half of a register
            order = [lane // 16 * 16 + first + lane % 16 // 2 + lane % 2 * 32 for lane in range(32)]
            pairs = b.bitcast(b.shuffle_vector(low, high, Lanes(b, 32).integers(order)), eight.integers)
            vectors += [b.shl(pairs, eight.integer(16)), b.and_(pairs, eight.integer(-(2**16)))]
    return [b.bitcast(each, eight.floats) for each in vectors]


def _sum_in_pairs(b: Any, terms: list[Any]) -> Any:
    while len(terms) > 1:
        terms = [b.fadd(*pair) for pair in zip(terms[::2], terms[1::2], strict=True)]
    return terms[0]
