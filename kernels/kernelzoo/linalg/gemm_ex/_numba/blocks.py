"""Between memory and scratch: packing blocks of the factors, and finishing strips of sums."""

from typing import Any

import numpy as np

from kernelzoo._geometry import TILE_ROWS
from kernelzoo._simd import helper, inlined, lanes, load, store, transpose, zeros
from kernelzoo._tile import ROW
from kernelzoo.device import Array
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._numba.arithmetic import combine_whole, whole_to_float
from kernelzoo.linalg.gemm_ex._numba.conversions import fetch_ahead, read, write
from kernelzoo.linalg.gemm_ex._numba.layout import (
    GROUP_STRIP,
    LEFT_SCALES,
    LINES,
    OPERANDS,
    RESULT,
    RESULT_STEPS,
    RIGHT,
    RIGHT_SCALES,
    RIGHT_STEP,
    STRIP,
    WIDEST,
)
from kernelzoo.linalg.gemm_ex._numba.steps import (
    apply_step,
    copy_in,
    expand_as,
    fetch,
    fetch_operands,
    operands_of,
)
from kernelzoo.linalg.gemm_ex._numba.words import copy_words

_ROWS_AHEAD = 8
_WEIGHTS_AHEAD = 2048
_INT4, _UINT4 = int(Format.int4), int(Format.uint4)


@helper
def pack(work: Array, view: Any, item: int, block: tuple[int, ...], area: tuple[int, ...]) -> None:
    """Widen an area of a matrix into a block. It writes whole vectors, and whole squares if it transposes."""
    start, row_stride, panel_stride = block
    top, left, rows, columns = area
    width, order = lanes(work, ROW), lanes(work, 1)
    if not view.by_columns:
        _copy_lines(work, view, item, area, block)
        return
    spare = (np.int64(LINES), np.int64(STRIP), width)
    for first in range(0, rows, STRIP):
        length = min(STRIP, rows - first)
        for column in range(0, columns, order):
            _copy_lines(
                work, view, item, (left + column, top + first, min(order, columns - column), length), spare
            )
            target = start + first * row_stride + column // width * panel_stride + column % width
            for row in range(0, length, order):
                transpose(work, (LINES + row, STRIP), order, work, (target + row * row_stride, row_stride))


@helper
def _copy_lines(work: Array, view: Any, item: int, area: tuple[int, ...], target: tuple[int, ...]) -> None:
    """`area` is the first stored line, the first position in it, and how many of each."""
    if view.in_a_word:
        copy_words(work, view, item, area, target)
        return
    first_line, first, lines, length = area
    address, code, line_stride, panel_stride = view.address, view.format, view.row_stride, view.panel_stride
    width = lanes(work, ROW)
    source = (
        item * view.item_stride + first_line * line_stride + first // width * panel_stride + first % width
    )
    for line in range(lines):
        for panel in range((length + width - 1) // width):
            position = source + line * line_stride + panel * panel_stride
            fetch_ahead(work, address, position + _ROWS_AHEAD * line_stride, code)
            values = read(work, address, position, length - panel * width, code)
            store(work, target[0] + line * target[1] + panel * target[2], values)


@helper
def pack_weights(work: Array, views: Array, item: int, block: tuple[int, ...], area: tuple[int, ...]) -> None:
    """What `pack` and `apply_step` make of reordered 4-bit weights, in one pass that has no branches."""
    front, left, depth, columns = area
    b, width = views[RIGHT], lanes(work, ROW)
    for column in range(0, columns, width):
        fetch_operands(work, views, np.int64(RIGHT_STEP), left + column, columns - column)
        source = item * b.item_stride + (left + column) // width * b.panel_stride + front * width
        run = (b.address, source & -2, block[0] + column // width * block[2], depth)  # known to be even
        if b.format == _INT4:
            _expand_panel(work, run, np.int64(_INT4))
        else:
            _expand_panel(work, run, np.int64(_UINT4))


@inlined
def _expand_panel(work: Array, run: tuple[int, ...], code: int) -> None:
    (address, source, target, depth), width = run, lanes(work, ROW)
    zero, scale, offset = operands_of(work)
    for step in range(depth):
        fetch_ahead(work, address, source + step * width + _WEIGHTS_AHEAD, code)
        values = read(work, address, source + step * width, width, code)
        store(work, target + step * width, expand_as(code, values, zero, scale, offset))


@inlined
def end_of_run(job: Any, front: int, end: int) -> int:
    """A run of k stops where its group does."""
    return min(end, (front // job.group_size + 1) * job.group_size) if job.group_size else end


@helper
def clear(work: Array, strip: int, rows: int, columns: int) -> None:
    for row in range(rows):
        for column in range(0, columns, lanes(work, ROW)):
            store(work, strip + row * STRIP + column, zeros(work, ROW))


@helper
def add_group(work: Array, views: Array, group: int, strip: int, area: tuple[int, ...]) -> None:
    """Scale the sums of a group and add them to a strip. They are left zero, for the next group."""
    top, left, rows, columns = area
    by_row, by_column = OPERANDS, OPERANDS + WIDEST
    for row in range(rows):
        fetch(work, np.int64(by_column), views[LEFT_SCALES], group, top + row, np.int64(1))
        work[by_row + row] = work[by_column]
    for column in range(0, columns, lanes(work, ROW)):
        fetch(work, np.int64(by_column), views[RIGHT_SCALES], group, left + column, columns - column)
        for row in range(rows):
            at = row * STRIP + column
            scaled = load(work, GROUP_STRIP + at, ROW) * work[by_row + row] * load(work, by_column, ROW)
            store(work, strip + at, load(work, strip + at, ROW) + scaled)
    clear(work, np.int64(GROUP_STRIP), rows, columns)


@helper
def finish(work: Array, job: Any, views: Array, item: int, strip: int, area: tuple[int, ...]) -> None:
    """Apply alpha, beta and the steps to a strip of sums, and store it in C."""
    top, left, rows, columns = area
    c, width = views[RESULT], lanes(work, ROW)
    origin = item * c.item_stride + top * c.row_stride + left
    if job.alpha != 1 or job.beta != 0 or (job.is_whole and not job.wraps):
        for row in range(rows):
            for column in range(0, columns, width):
                at = strip + row * STRIP + column
                x, old = load(work, at, ROW), zeros(work, ROW)
                if job.beta != 0:
                    copy_in(work, at, c, origin + row * c.row_stride + column, columns - column)
                    old = load(work, at, ROW)
                if job.wraps:
                    x = combine_whole(x, np.int32(job.alpha), old, np.int32(job.beta))
                else:
                    x = (whole_to_float(x) if job.is_whole else x) * job.alpha + old * job.beta
                store(work, at, x)
    for step in range(RESULT_STEPS, len(views), 3):
        apply_step(work, views, step, (strip, np.int64(STRIP), width), area)
    address, code, stride = c.address, c.format, c.row_stride
    for row in range(rows):
        for column in range(0, columns, width):
            position = origin + row * stride + column
            fetch_ahead(work, address, position + TILE_ROWS * stride, code)
            write(address, position, columns - column, code, load(work, strip + row * STRIP + column, ROW))
