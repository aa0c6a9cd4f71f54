"""Gathering bytes or bfloat16 into the words that `_tile`'s dot-product instructions take."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernelzoo._simd import (
    Vector,
    _call_llvm,
    _repeat,
    address_of,
    array_at,
    helper,
    lanes,
    load,
    prefetch,
    store,
)
from kernelzoo._tile import HAS_BFLOAT_DOTS, ROW, ROW_BYTES
from kernelzoo.device import Array
from kernelzoo.linalg.gemm_ex import _array
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._numba.conversions import Lanes
from kernelzoo.linalg.gemm_ex._numba.layout import OPERANDS, RIGHT, RIGHT_STEP, WIDEST, Place
from kernelzoo.linalg.gemm_ex._numba.steps import fetch_operands
from kernelzoo.linalg.gemm_ex._plan import Matrix

SIGN_BITS = 0x80808080
_WIDTH = ROW_BYTES // 4
_INT4, _INT8 = int(Format.int4), int(Format.int8)
_BYTE, _INT32, _INT64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_WORDS_AHEAD = 8 * _WIDTH


def words_of(matrix: Matrix, batch: int, multiple: int = 1) -> Array:
    """As (batch, rows, words), where the matrix's columns run along k. It is padded to a multiple."""
    in_a_word = 32 // matrix.format.bits
    values = _array.elements(np, matrix, batch)
    values = values.view(f"u{values.itemsize}")
    values = np.ascontiguousarray(
        np.pad(values, ((0, 0), (0, 0), (0, -matrix.columns % (in_a_word * multiple))))
    )
    if matrix.format.bits == 4:
        values = values[..., ::2] & 15 | values[..., 1::2] << 4
    return values.view(np.uint32)


@helper
def copy_words(work: Array, view: Any, item: int, area: tuple[int, ...], target: tuple[int, ...]) -> None:
    """`area` is the first stored line, the first position in it, and how many of each, with k in words."""
    first_line, first, lines, length = area
    start, line_stride, panel_stride = target
    size, width = 4 // view.in_a_word, lanes(work, ROW)
    origin, stride = view.address + item * view.item_stride * size, view.row_stride * size
    for line in range(first_line, first_line + lines):
        for position in range(first, first + length, width):
            if view.is_along_k:
                bytes_left = min(4 * (first + length), view.depth * size) - 4 * position
                values = _read_along(work, origin + line * stride + 4 * position, bytes_left, view.flipped)
            else:
                step = line * view.in_a_word
                source = (origin + step * stride + position * size, stride, view.depth - step)
                values = _read_across(work, source, (first + length - position) * size, size, view.flipped)
            store(
                work,
                start + (line - first_line) * line_stride + (position - first) // width * panel_stride,
                values,
            )


@helper
def expand_weights(
    work: Array, views: Array, item: int, block: tuple[int, ...], area: tuple[int, ...]
) -> None:
    """Reordered 4-bit weights, eight to a word, become pairs of bfloat16. Whole eights are written."""
    start, _, panel_stride = block
    front, left, depth, columns = area
    b, width = views[RIGHT], lanes(work, ROW)
    for column in range(0, columns, width):
        fetch_operands(work, views, np.int64(RIGHT_STEP), left + column, columns - column)
        codes = array_at(work, b.address, item * b.item_stride + (left + column) // width * b.panel_stride)
        for step in range(0, depth, 4):
            source, target = (
                (front + step) // 4 * width,
                start + column // width * panel_stride + step * width,
            )
            for lane in range(0, width, lanes(work, 1)):
                prefetch(codes, source + lane + _WORDS_AHEAD)
                zero, scale = load(work, OPERANDS + lane, 1), load(work, OPERANDS + WIDEST + lane, 1)
                offset = load(work, OPERANDS + 2 * WIDEST + lane, 1)
                pairs = _expanded(load(codes, source + lane, 1), zero, scale, offset, b.format == _INT4)
                for index in range(4):
                    store(work, target + index * width + lane, pairs[index])


@helper
def split_words(
    work: Array, view: Any, source: Place, shape: tuple[int, int], target: tuple[int, int]
) -> Place:
    """Each line of words becomes its even bytes and then its odd ones, as 16-bit integers.

    Both factors are reordered alike along k, which leaves their product as it is. `target` is a position and
    a stride in `work`.
    """
    (lines, length), width = shape, lanes(work, ROW)
    for line in range(lines):
        for half in range(2):  # in this order, since a last vector overhangs
            start = target[0] + line * target[1] + half * length
            for position in range(0, length, width):
                address = source[0] + line * source[1] + 4 * position
                values = _read_along(work, address, 4 * (length - position), np.int64(0))
                store(work, start + position, _shorts(values, 8 - 8 * half, view.format == _INT8))
    return address_of(work, target[0]), 4 * target[1]


@intrinsic
def _shorts(typing: Any, words: Any, shift: Any, is_signed: Any) -> Any:
    """Of every two bytes, the one that `shift` moves to the top, widened."""

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        shorts = ir.VectorType(ir.IntType(16), ROW_BYTES // 2)
        count = _repeat(b, b.trunc(args[1], shorts.element), shorts.count)
        on_top, eight = b.shl(b.bitcast(args[0], shorts), count), shorts([8] * shorts.count)
        return b.bitcast(b.select(args[2], b.ashr(on_top, eight), b.lshr(on_top, eight)), words.llvm)

    return words(words, types.int64, types.boolean), emit


def _load_bytes(b: Any, address: Any, count: Any, size: int) -> Any:
    """So many bytes, of which only `count` are read. The rest are zero."""
    vector, source = ir.VectorType(_BYTE, size), b.inttoptr(address, _BYTE.as_pointer())
    pointer = cgutils.alloca_once_value(b, source)
    with b.if_then(b.icmp_signed("<", count, _INT64(size)), likely=False):
        spare = b.bitcast(cgutils.alloca_once_value(b, vector(None)), source.type)
        cgutils.raw_memcpy(
            b, spare, source, b.select(b.icmp_signed(">", count, _INT64(0)), count, _INT64(0)), 1
        )
        b.store(spare, pointer)
    return b.load(b.bitcast(b.load(pointer), vector.as_pointer()), align=1)


def _as_words(b: Any, values: Any, flipped: Any, vector: Vector) -> Any:
    words = Lanes(b, _WIDTH)
    first = b.insert_element(words.integer(0), b.trunc(flipped, _INT32), _INT32(0))
    return b.bitcast(
        b.xor(b.bitcast(values, words.integers), b.shuffle_vector(first, first, words.integer(0))),
        vector.llvm,
    )


@intrinsic
def _read_along(typing: Any, like: Any, address: Any, count: Any, flipped: Any) -> Any:
    vector = Vector(like.dtype, ROW_BYTES * 8 // like.dtype.bitwidth)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        return _as_words(b, _load_bytes(b, args[1], args[2], ROW_BYTES), args[3], vector)

    return vector(like, *[types.int64] * 3), emit


@intrinsic
def _read_across(typing: Any, like: Any, source: Any, count: Any, size: Any, flipped: Any) -> Any:
    """`source` is an address, a stride and how many lines there are. `count` is in bytes."""
    vector = Vector(like.dtype, ROW_BYTES * 8 // like.dtype.bitwidth)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        (address, stride, lines), words = cgutils.unpack_tuple(b, args[1]), Lanes(b, _WIDTH)
        result = cgutils.alloca_once(b, words.integers)
        with b.if_else(b.icmp_signed("==", args[3], _INT64(1))) as branches:
            for branch, bits in zip(branches, (8, 16), strict=True):
                with branch:
                    total = words.integer(0)
                    for line in range(32 // bits):
                        count = b.select(b.icmp_signed("<", _INT64(line), lines), args[2], _INT64(0))
                        loaded = _load_bytes(
                            b, b.add(address, b.mul(stride, _INT64(line))), count, _WIDTH * bits // 8
                        )
                        wide = b.zext(b.bitcast(loaded, words.of(ir.IntType(bits))), words.integers)
                        total = b.or_(total, b.shl(wide, words.integer(line * bits)))
                    b.store(total, result)
        return _as_words(b, b.load(result), args[4], vector)

    return vector(like, types.UniTuple(types.int64, 3), *[types.int64] * 3), emit


@intrinsic
def _expanded(typing: Any, codes: Any, zero: Any, scale: Any, offset: Any, is_signed: Any) -> Any:
    result = types.UniTuple(codes, 4)

    def emit(context: Any, b: Any, signature: Any, args: Any) -> Any:
        if (
            codes.element != types.float32 or not HAS_BFLOAT_DOTS
        ):  # never reached, but the code around it compiles
            return context.make_tuple(b, result, [args[0]] * 4)
        words, halves = Lanes(b, codes.lanes), Lanes(b, 2 * codes.lanes)
        bits, pairs = (
            b.bitcast(args[0], words.integers),
            [cgutils.alloca_once(b, words.floats) for _ in range(4)],
        )
        in_turns = halves.integers([lane // 2 + lane % 2 * codes.lanes for lane in range(halves.count)])

        def weight(place: int, signed: bool) -> Any:
            on_top = b.shl(bits, words.integer(28 - 4 * place))
            x = b.sitofp((b.ashr if signed else b.lshr)(on_top, words.integer(28)), words.floats)
            return b.fmul(x, args[2]) if signed else b.fadd(b.fmul(b.fsub(x, args[1]), args[2]), args[3])

        with b.if_else(args[4]) as branches:
            for branch, signed in zip(branches, (True, False), strict=True):
                with branch:
                    for index, pair in enumerate(pairs):
                        both = weight(2 * index + 1, signed), weight(2 * index, signed)
                        rounded = _call_llvm(
                            b, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", halves.of(ir.IntType(16)), *both
                        )
                        b.store(b.bitcast(b.shuffle_vector(rounded, rounded, in_turns), words.floats), pair)
        return context.make_tuple(b, result, [b.load(pair) for pair in pairs])

    return result(codes, zero, scale, offset, types.boolean), emit
