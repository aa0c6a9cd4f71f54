"""The loops of a product by tiles over packed blocks. `threads` compiles them, and calls them for an area.

Without dot-product instructions, each word of four bytes is split into two words of 16-bit integers.
"""

from typing import Any

import numpy as np
from numba import carray

from kernelzoo._block_product import multiply_blocks
from kernelzoo._geometry import LINE_BYTES, TILE_ROWS
from kernelzoo._simd import address_of, helper, lanes, load, store
from kernelzoo._tile import ROW, ROW_BYTES, Kind
from kernelzoo.device import Array
from kernelzoo.linalg.gemm_ex._numba.arithmetic import combine_whole
from kernelzoo.linalg.gemm_ex._numba.blocks import add_group, clear, end_of_run, finish, pack, pack_weights
from kernelzoo.linalg.gemm_ex._numba.layout import (
    FIRST_SUMS,
    GROUP_STRIP,
    LEFT,
    LEFT_STEP,
    RESULT,
    RIGHT,
    RIGHT_STEP,
    STRIP,
    Place,
)
from kernelzoo.linalg.gemm_ex._numba.steps import apply_step
from kernelzoo.linalg.gemm_ex._numba.words import expand_weights, split_words
from kernelzoo.linalg.gemm_ex._plan import Action

_SHORT_PAIRS = int(Kind.short_pairs)


def multiply_by_tiles(
    jobs: Any, records: Any, scratch: Any, item: int, top: int, first_column: int, rows: int, all_columns: int
) -> None:
    job = carray(jobs, 1)[0]
    views, work = carray(records, job.views), carray(scratch, job.scratch)
    block_columns, end_column = job.block_columns, first_column + all_columns
    for front in range(0, job.k, job.depth):
        depth = min(job.depth, job.k - front)
        a = _left_block(work, job, views, item, (top, front, rows, depth))
        if job.kind == _SHORT_PAIRS:
            a = split_words(work, views[LEFT], a, (rows, depth), (job.split_left, 2 * job.depth))
        strip = job.sums
        for left in range(first_column, end_column, block_columns):
            columns = min(block_columns, end_column - left)
            b = _right_block(work, job, views, item, (front, left, depth, columns))
            if views[LEFT].flipped:
                _correct_for_signs(work, job, b, columns, depth)
            # A reordered factor comes from memory, so the rows share the fetching of its next block.
            later, share = b[0], 0
            if views[RIGHT].is_packed and rows > 2:
                share = -(-depth * ROW_BYTES // LINE_BYTES // -(-rows // TILE_ROWS)) * LINE_BYTES
                onward = block_columns if left + columns < end_column else first_column - left
                later += onward // lanes(work, ROW) * b[1] + (onward <= 0) * depth * ROW_BYTES
            stored_stride = b[1]
            if job.kind == _SHORT_PAIRS:
                panels, length = -(-columns // lanes(work, ROW)), depth * lanes(work, ROW)
                b = split_words(work, views[RIGHT], b, (panels, length), (job.split_right, 2 * length))
            for row in range(0, rows, TILE_ROWS):
                area = (top + row, left, min(TILE_ROWS, rows - row), columns)
                factors = (a[0] + row * a[1], a[1]), b, (later, share, stored_stride, rows - row - area[2])
                _multiply_strip(work, job, views, (item, strip, front, depth), area, factors)
                later += share
                if job.k > job.depth and not job.is_direct:
                    strip += TILE_ROWS * STRIP


@helper
def _left_block(work: Array, job: Any, views: Array, item: int, area: tuple[int, ...]) -> Place:
    a, size = views[LEFT], work.itemsize
    if a.is_packed:
        return a.address + (
            item * a.item_stride + area[0] * a.row_stride + area[1]
        ) * size, a.row_stride * size
    block = (job.packed_left, job.depth, lanes(work, ROW))
    pack(work, a, item, block, area)
    apply_step(work, views, np.int64(LEFT_STEP), block, area)
    return address_of(work, job.packed_left), job.depth * size


@helper
def _right_block(work: Array, job: Any, views: Array, item: int, area: tuple[int, ...]) -> Place:
    b, size, width = views[RIGHT], work.itemsize, lanes(work, ROW)
    if b.is_packed:
        start = item * b.item_stride + area[1] // width * b.panel_stride + area[0] * width
        return b.address + start * size, b.panel_stride * size
    block = (job.packed_right, width, job.depth * width)
    if b.in_a_word == 8:
        expand_weights(work, views, item, block, area)
    elif b.is_in_panels and views[RIGHT_STEP].action == Action.expand:
        pack_weights(work, views, item, block, area)
    else:
        pack(work, b, item, block, area)
        apply_step(work, views, np.int64(RIGHT_STEP), block, area)
    return address_of(work, job.packed_right), block[2] * size


@helper
def _correct_for_signs(work: Array, job: Any, b: Place, columns: int, depth: int) -> None:
    """One factor must be unsigned, so 128 was added to the left. The sums start by taking that off."""
    ones, sums = (job.offsets, 0, work.itemsize, 0), (address_of(work, FIRST_SUMS), 0, 0)
    multiply_blocks(job.product, (1, columns, depth), ones, (b[0], ROW_BYTES, b[1], 0), sums, (0, 0, 0, 0))
    for at in range(FIRST_SUMS, FIRST_SUMS + columns, lanes(work, ROW)):
        added = load(work, at, ROW)
        store(work, at, combine_whole(added, np.int32(-1), added, np.int32(0)))


@helper
def _multiply_strip(
    work: Array,
    job: Any,
    views: Array,
    run: tuple[int, ...],
    area: tuple[int, ...],
    factors: tuple[Place, Place, tuple[int, int, int, int]],
) -> None:
    item, strip, front, depth = run
    top, left, rows, columns = area
    a, b, ahead = factors
    c, size, width = views[RESULT], work.itemsize, lanes(work, ROW)
    if job.is_direct:
        start = c.address + (item * c.item_stride + top * c.row_stride + left) * size
        result = (start, c.row_stride * size, front)
    else:
        result = (
            address_of(work, GROUP_STRIP if job.group_size else strip),
            STRIP * size,
            front + job.group_size,
        )
    if job.group_size and front == 0:
        clear(work, strip, rows, columns)
    step, length = np.int64(0), columns if job.is_direct else -(-columns // width) * width
    steps_a_word = 2 if job.kind == _SHORT_PAIRS else 1
    first_sums = address_of(work, FIRST_SUMS) if views[LEFT].flipped else 0
    while step < depth:
        end = end_of_run(job, front + step, front + depth) - front
        multiply_blocks(
            job.product,
            (rows, length, (end - step) * steps_a_word),
            (a[0] + step * size, a[1], size, address_of(work, job.gathered)),
            (b[0] + step * ROW_BYTES, ROW_BYTES, b[1], first_sums),
            result,
            ahead,
        )
        if job.group_size:
            add_group(work, views, (front + step) // job.group_size, strip, area)
        step = end
    if front + depth == job.k and not job.is_direct:
        finish(work, job, views, item, strip, area)
