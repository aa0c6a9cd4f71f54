"""The matrix product for Numba: packed panels and a register-blocked tile, laid out as `_blocking` says."""

from functools import partial

import numpy as np
from numba import njit, prange

from kernelzoo._simd import (
    REGISTER_BYTES,
    REGISTER_COUNT,
    helper,
    lanes,
    load,
    load_part,
    prefetch,
    store,
    store_part,
    zeros,
)
from kernelzoo.device import Array, Device, Launch
from kernelzoo.linalg.gemm._blocking import BLOCK_ROW_BYTES, BLOCK_ROWS, DEPTH, TILE_ROWS, share_out

# A tile's row, in registers. Six rows take three quarters of them, and the operands the rest.
_ROW = REGISTER_COUNT // 8


def bind(device: Device, a: Array, b: Array, c: Array) -> Launch:
    (m, k), n = a.shape, b.shape[1]
    shares = share_out(m, n, k, a.itemsize, _ROW * REGISTER_BYTES // a.itemsize, device.compute_units)
    scratch = device.empty((shares.threads, shares.scratch_size), a.dtype)
    return partial(_gemm, a, b, c, scratch, shares.packed_a_size, shares.rows, shares.columns)


@njit(parallel=True, cache=True)
def _gemm(a: Array, b: Array, c: Array, scratch: Array, packed_a_size: int, rows: int, columns: int) -> None:
    m, n = c.shape
    across = (n + columns - 1) // columns
    for share in prange(len(scratch)):
        top, left = np.int64(share) // across * rows, np.int64(share) % across * columns
        packed_a, packed_b = scratch[share, :packed_a_size], scratch[share, packed_a_size:]
        _multiply_share(a, b, c, packed_a, packed_b, top, min(top + rows, m), left, min(left + columns, n))


@helper
def _multiply_share(
    a: Array,
    b: Array,
    c: Array,
    packed_a: Array,
    packed_b: Array,
    first_row: int,
    end_row: int,
    first_column: int,
    end_column: int,
) -> None:
    k = len(b)
    block_columns = BLOCK_ROW_BYTES // c.itemsize
    for top in range(first_row, end_row, BLOCK_ROWS):
        bottom = min(top + BLOCK_ROWS, end_row)
        for front in range(0, k, DEPTH):
            depth = min(DEPTH, k - front)
            _pack_a(packed_a, a, top, bottom, front, depth)
            for left in range(first_column, end_column, block_columns):
                right = min(left + block_columns, end_column)
                _pack_b(packed_b, b, left, right, front, depth)
                for row in range(top, bottom, TILE_ROWS):
                    panel = packed_a[(row - top) * depth :]
                    _multiply_panel(panel, packed_b, depth, c, row, left, right, front > 0)


@helper
def _pack_a(packed: Array, a: Array, top: int, bottom: int, front: int, depth: int) -> None:
    for row in range(top, bottom, TILE_ROWS):
        for step in range(depth):
            for i in range(TILE_ROWS):
                # A panel that overhangs repeats the last row, whose products are never stored. Unsigned
                # indices spare Numba's test for negative ones.
                value = a[np.uint64(min(row + i, bottom - 1)), np.uint64(front + step)]
                packed[np.uint64((row - top) * depth + step * TILE_ROWS + i)] = value


@helper
def _pack_b(packed: Array, b: Array, left: int, right: int, front: int, depth: int) -> None:
    width = lanes(b, _ROW)
    for step in range(depth):
        for column in range(left, right, width):
            values = load_part(b, (front + step) * b.shape[1] + column, right - column, _ROW)
            store(packed, (column - left) * depth + step * width, values)


@helper
def _multiply_panel(
    panel: Array, block: Array, depth: int, c: Array, row: int, left: int, right: int, adds: bool
) -> None:
    """A row of tiles: one panel of a times a block of b."""
    m, n = c.shape
    width = lanes(c, _ROW)
    for column in range(left, right, width):
        for i in range(TILE_ROWS):
            prefetch(c, (row + i) * n + column)
        c0 = c1 = c2 = c3 = c4 = c5 = zeros(c, _ROW)
        for step in range(depth):
            values = load(block, (column - left) * depth + step * width, _ROW)
            c0 += panel[step * TILE_ROWS] * values
            c1 += panel[step * TILE_ROWS + 1] * values
            c2 += panel[step * TILE_ROWS + 2] * values
            c3 += panel[step * TILE_ROWS + 3] * values
            c4 += panel[step * TILE_ROWS + 4] * values
            c5 += panel[step * TILE_ROWS + 5] * values
        tile = (c0, c1, c2, c3, c4, c5)
        for i in range(min(TILE_ROWS, m - row)):
            start = (row + i) * n + column
            earlier = load_part(c, start, right - column, _ROW) if adds else zeros(c, _ROW)
            store_part(c, start, right - column, earlier + tile[i])
