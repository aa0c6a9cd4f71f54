"""The product of two blocks that fit in the cache, tile by tile. Every Numba kernel calls this one copy.

A *strip* of TILE_ROWS rows of a meets each *panel* of b in turn, which is as wide as a tile.
"""

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kernelzoo._callbacks import Frame, arguments_of, compiled, emit_call
from kernelzoo._geometry import LINE_BYTES, TILE_ROWS, round_up
from kernelzoo._tile import CHUNK, ROW_BYTES, Kind, multiply_tile

_CONFLICT_BYTES = 2048  # rows so far apart share sets of the first-level cache
_LEAST_PANELS_TO_COPY = 4
_MOST_PANEL_BYTES = 2**15  # a longer panel evicts the rows in any case
_GROUPS = types.Tuple([types.UniTuple(types.int64, count) for count in (3, 4, 4, 3, 4)])


@intrinsic
def multiply_blocks(typing: Any, function: Any, shape: Any, a: Any, b: Any, c: Any, ahead: Any) -> Any:
    """`c = a @ b`, or `+=`. `function` is from `block_product`, and `shape` is the rows, columns and depth.

    Addresses and strides are in bytes:

    - `a` is an address, the strides of the rows and of k, and the address of `strip_bytes` to spare, or 0.
    - `b` is an address, the strides of k and of the panels, and the address of a row at which the sums of
      bytes start, or 0. It is read in whole registers, and words in whole panels.
    - `c` is an address, the stride of the rows, and whether to add to it.
    - `ahead` is an address to prefetch from, the bytes of it for each panel, and their stride; and then
      how many more rows of a follow, which are prefetched too.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        frame = cgutils.alloca_once(builder, context.get_data_type(_GROUPS))
        context.pack_value(builder, _GROUPS, context.make_tuple(builder, _GROUPS, args[1:]), frame)
        emit_call(builder, args[0], [frame])

    return types.none(types.int64, *_GROUPS), emit


def strip_bytes(depth: int, itemsize: int) -> int:
    return TILE_ROWS * (round_up(depth * itemsize, LINE_BYTES) + LINE_BYTES)


@cache
def block_product(dtype: np.dtype[Any], kind: Kind = Kind.reals) -> int:
    """The address of the code for lanes of this type."""
    size, code, width = dtype.itemsize, int(kind), ROW_BYTES // dtype.itemsize

    def product(frame: Frame) -> None:
        (rows, columns, depth), (a, down, along, spare), b, c, ahead = arguments_of(frame)
        panels, chunks = (columns + width - 1) // width, (depth + CHUNK - 1) // CHUNK
        # The tiles of a strip share the prefetching of the next, and all share that of `ahead`.
        each = (TILE_ROWS + panels - 1) // panels if along == size else 0
        all_chunks = (rows + TILE_ROWS - 1) // TILE_ROWS * chunks
        later, lines = ahead[0], (ahead[1] + all_chunks * LINE_BYTES - 1) // (all_chunks * LINE_BYTES)
        gathers = spare != 0 and down % _CONFLICT_BYTES == 0 and panels >= _LEAST_PANELS_TO_COPY
        gathers = gathers and depth * ROW_BYTES <= _MOST_PANEL_BYTES
        stride = (depth * size + 2 * LINE_BYTES - 1) // LINE_BYTES * LINE_BYTES
        for top in range(0, rows, TILE_ROWS):
            height, strip = min(TILE_ROWS, rows - top), a + top * down
            for row in range(height if gathers else 0):
                _copy(spare + row * stride, strip + row * down, depth * size)
            # A prefetch past the end of a would cost a walk of the page tables, if nothing is mapped there.
            next_height = min(TILE_ROWS, rows + ahead[3] - top - TILE_ROWS)
            left = (spare, stride, along) if gathers else (strip, down, along)
            for panel in range(panels):
                shape, offset = (height, min(width, columns - panel * width), depth), panel * ROW_BYTES
                right = (b[0] + panel * b[2], b[1], b[3] + offset if b[3] else 0)
                result, first = (c[0] + top * c[1] + offset, c[1], c[2]), panel * each
                next_rows = (strip + (TILE_ROWS + first) * down, down, min(each, next_height - first))
                multiply_tile(
                    size, code, shape, left, right, result, (*next_rows, later + panel * ahead[2], lines)
                )
            later += lines * chunks * LINE_BYTES

    product.__qualname__ = f"{kind.name}_{dtype.name}"  # Numba names the machine code and its cache by this
    return int(compiled(product, _GROUPS).address)


@intrinsic
def _copy(typing: Any, target: Any, source: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointers = (builder.inttoptr(each, ir.IntType(8).as_pointer()) for each in args[:2])
        cgutils.raw_memcpy(builder, *pointers, args[2], 1)

    return types.none(*[types.int64] * 3), emit
