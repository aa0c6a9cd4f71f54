"""The loops of a product whose C has very few rows. `threads` compiles them, and calls them for an area."""

from typing import Any

import numpy as np
from numba import carray

from kernelzoo._geometry import TILE_ROWS
from kernelzoo._simd import array_at, helper, inlined, lanes, load, store, zeros
from kernelzoo._tile import ROW
from kernelzoo.device import Array
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._numba.arithmetic import add_whole
from kernelzoo.linalg.gemm_ex._numba.blocks import add_group, clear, end_of_run, finish, pack
from kernelzoo.linalg.gemm_ex._numba.conversions import fetch_ahead, read
from kernelzoo.linalg.gemm_ex._numba.layout import (
    GROUP_STRIP,
    LEFT,
    LEFT_STEP,
    RIGHT,
    RIGHT_STEP,
    STRIP,
    WIDEST,
)
from kernelzoo.linalg.gemm_ex._numba.steps import apply_step, expand_as, fetch_operands, operands_of
from kernelzoo.linalg.gemm_ex._numba.tables import look_up_run

_INT4, _UINT4, _INT8, _BFLOAT16, _FLOAT32 = (
    int(Format[name]) for name in ("int4", "uint4", "int8", "bfloat16", "float32")
)


@inlined
def _add(work: Array, position: int, x: Any, is_whole: int) -> None:
    sums = load(work, position, ROW)
    store(work, position, add_whole(sums, x) if is_whole else sums + x)


def multiply_by_stream(
    jobs: Any, records: Any, scratch: Any, item: int, top: int, first_column: int, m: int, all_columns: int
) -> None:
    """With so few rows, a copy of the right factor would cost more than the product. It is read in place."""
    job = carray(jobs, 1)[0]
    views, work = carray(records, job.views), carray(scratch, job.scratch)
    a, width = views[LEFT], lanes(work, ROW)
    length = (job.k + WIDEST - 1) // WIDEST * WIDEST
    if a.is_packed:
        rows = array_at(work, a.address, item * a.item_stride)
    else:
        block, whole = (job.packed_left, length, width), (top, np.int64(0), m, job.k)
        pack(work, a, item, block, whole)
        apply_step(work, views, np.int64(LEFT_STEP), block, whole)
        for row in range(m):  # a transposing copy leaves anything here, and tables read whole blocks
            for step in range(job.k, length):
                work[job.packed_left + row * length + step] = 0
        rows = array_at(work, work.ctypes.data, job.packed_left)
    for left in range(first_column, first_column + all_columns, job.stream_columns):
        columns = min(job.stream_columns, first_column + all_columns - left)
        front = np.int64(0)
        while front < job.k:
            end = end_of_run(job, front, min(front + job.stream_depth, job.k))
            for first in range(0, columns, STRIP):
                strip = job.sums + first * TILE_ROWS
                part = (top, left + first, m, min(STRIP, columns - first))
                if front == 0:
                    clear(work, strip, m, part[3])
                sums = GROUP_STRIP if job.group_size else strip
                if job.looks_up:
                    look_up_run(work, views, rows, (item, length, sums), part)
                else:
                    _stream_run(work, job, views, rows, (item, length, front, end, sums), part)
                if job.group_size:
                    add_group(work, views, front // job.group_size, strip, part)
                if end == job.k:
                    finish(work, job, views, item, strip, part)
            front = end


@helper
def _stream_run(
    work: Array, job: Any, views: Array, a: Array, run: tuple[int, ...], area: tuple[int, ...]
) -> None:
    item, length, front, end, sums = run
    _, left, rows, columns = area
    b, width, expands = views[RIGHT], lanes(work, ROW), views[RIGHT_STEP].operands
    code, stride, steps = b.format, b.row_stride, (end - front, job.stream_ahead)
    for column in range(0, columns, width):
        count = columns - column
        fetch_operands(work, views, np.int64(RIGHT_STEP), left + column, count)
        origin = item * b.item_stride + (left + column) // width * b.panel_stride + front * stride
        # With the format a constant, each of these loops is a few instructions and no branch.
        is_plain = count >= width and ((origin | stride) % 2 == 0 or code > _UINT4)
        for row in range(rows):
            at = (row * length + front, b.address, origin, stride)
            if is_plain and code == _BFLOAT16:
                total = _dot(work, a, at, steps, width, np.int64(_BFLOAT16), np.int64(0))
            elif is_plain and code == _INT8:
                total = _dot(work, a, at, steps, width, np.int64(_INT8), np.int64(0))
            elif is_plain and code == _FLOAT32:
                total = _dot(work, a, at, steps, width, np.int64(_FLOAT32), np.int64(0))
            elif is_plain and expands and code <= _UINT4:
                at = (at[0], at[1], origin & -2, stride & -2)  # tells the compiler that they are even
                if code == _UINT4:
                    total = _dot(work, a, at, steps, width, np.int64(_UINT4), np.int64(1))
                else:
                    total = _dot(work, a, at, steps, width, np.int64(_INT4), np.int64(1))
            else:
                total = _dot(work, a, at, steps, count, code, expands)
            _add(work, sums + row * STRIP + column, total, job.is_whole)


@inlined
def _dot(
    work: Array, a: Array, at: tuple[int, ...], steps: tuple[int, int], count: int, code: int, expands: int
) -> Any:
    """Part of a row of a, times as much of a panel that is still in its format."""
    in_a, address, origin, stride = at
    depth, ahead = steps
    zero, scale, offset = operands_of(work)
    total = zeros(work, ROW)
    for step in range(depth):
        fetch_ahead(work, address, origin + step * stride + ahead, code)
        values = read(work, address, origin + step * stride, count, code)
        if expands:
            values = expand_as(code, values, zero, scale, offset)
        total += a[np.uint64(in_a + step)] * values
    return total
