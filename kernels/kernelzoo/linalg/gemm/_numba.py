"""The matrix product for Numba: packed panels and a register-blocked tile, laid out as `_blocking` says."""

from functools import partial
from typing import Any

from numba import njit, prange

from kernelzoo._simd import (
    REGISTER_BYTES,
    REGISTER_COUNT,
    inlined,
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
    for share in prange(len(scratch)):
        _multiply_share(a, b, c, scratch, packed_a_size, rows, columns, share)


@inlined
def _multiply_share(
    a: Array, b: Array, c: Array, scratch: Array, packed_a_size: int, rows: int, columns: int, share: int
) -> None:
    (m, k), n = a.shape, b.shape[1]
    packed_a, packed_b = scratch[share, :packed_a_size], scratch[share, packed_a_size:]
    width = lanes(c, _ROW)
    block_columns = BLOCK_ROW_BYTES // c.itemsize
    across = (n + columns - 1) // columns
    first_row, first_column = int(share) // across * rows, int(share) % across * columns
    end_row, end_column = min(first_row + rows, m), min(first_column + columns, n)
    for top in range(first_row, end_row, BLOCK_ROWS):
        bottom = min(top + BLOCK_ROWS, end_row)
        for front in range(0, k, DEPTH):
            depth = min(DEPTH, k - front)
            _pack_a(packed_a, a, top, bottom, front, depth)
            for left in range(first_column, end_column, block_columns):
                right = min(left + block_columns, end_column)
                _pack_b(packed_b, b, left, right, front, depth)
                for row in range(top, bottom, TILE_ROWS):
                    panel_a = packed_a[(row - top) * depth :]
                    for column in range(left, right, width):
                        panel_b = packed_b[(column - left) * depth :]
                        _multiply_tile(panel_a, panel_b, depth, c, row, column, front > 0)


@inlined
def _pack_a(packed: Array, a: Array, top: int, bottom: int, front: int, depth: int) -> None:
    for row in range(top, bottom, TILE_ROWS):
        panel = packed[(row - top) * depth :]
        for step in range(depth):
            for i in range(TILE_ROWS):
                # A panel that overhangs repeats the last row, whose products are never stored.
                panel[step * TILE_ROWS + i] = a[min(row + i, bottom - 1), front + step]


@inlined
def _pack_b(packed: Array, b: Array, left: int, right: int, front: int, depth: int) -> None:
    width = lanes(b, _ROW)
    for step in range(depth):
        for column in range(left, right, width):
            values = load_part(b, (front + step) * b.shape[1] + column, right - column, _ROW)
            store(packed, (column - left) * depth + step * width, values)


@inlined
def _multiply_tile(a: Array, b: Array, depth: int, c: Array, row: int, column: int, adds: bool) -> None:
    width = lanes(c, _ROW)
    for i in range(TILE_ROWS):
        prefetch(c, (row + i) * c.shape[1] + column)
    c0 = c1 = c2 = c3 = c4 = c5 = zeros(c, _ROW)
    for step in range(depth):
        values = load(b, step * width, _ROW)
        c0 += a[step * TILE_ROWS] * values
        c1 += a[step * TILE_ROWS + 1] * values
        c2 += a[step * TILE_ROWS + 2] * values
        c3 += a[step * TILE_ROWS + 3] * values
        c4 += a[step * TILE_ROWS + 4] * values
        c5 += a[step * TILE_ROWS + 5] * values
    _write_row(c, row, column, c0, adds)
    _write_row(c, row + 1, column, c1, adds)
    _write_row(c, row + 2, column, c2, adds)
    _write_row(c, row + 3, column, c3, adds)
    _write_row(c, row + 4, column, c4, adds)
    _write_row(c, row + 5, column, c5, adds)


@inlined
def _write_row(c: Array, row: int, column: int, values: Any, adds: bool) -> None:
    m, n = c.shape
    if row < m:
        if adds:
            values += load_part(c, row * n + column, n - column, _ROW)
        store_part(c, row * n + column, n - column, values)
