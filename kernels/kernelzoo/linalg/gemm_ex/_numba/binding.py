"""Turning a plan into records, scratch and reordered factors."""

import math
from functools import partial
from typing import Any

import numpy as np

from kernelzoo._geometry import ceil_div, round_up
from kernelzoo._simd import REGISTER_BYTES
from kernelzoo.device import Array, Device, Launch
from kernelzoo.linalg.gemm._blocking import BLOCK_ROW_BYTES, DEPTH, TILE_ROWS, share_out
from kernelzoo.linalg.gemm_ex import _array
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._interface import Prepared
from kernelzoo.linalg.gemm_ex._numba import layout, tables
from kernelzoo.linalg.gemm_ex._numba.threads import compiled, run
from kernelzoo.linalg.gemm_ex._plan import Action, Matrix, Operand, Plan, Step

Fields = dict[str, Any]

_LEAST_FOR_THREADS = 2**18  # multiply-adds: fewer take less time than waking a thread
_MOST_STREAMED_ROWS = {Action.nothing: 3, Action.expand: 1}  # each row converts the right factor anew
_SQUARE = 16  # the most rows that a transposing copy writes at once


def bind(device: Device, plan: Plan) -> Prepared:
    m, _, k = plan.shape
    left, right = plan.left, plan.right
    width = layout.ROW * REGISTER_BYTES // plan.real.itemsize
    can_stream = right.tag == "reorder" or (right.tag == "none" and not right.by_columns)
    looks_up = tables.suits(right) and m <= _MOST_STREAMED_ROWS[Action.nothing]
    streams = looks_up or (can_stream and m <= _MOST_STREAMED_ROWS.get(right.step.action, 0))

    views = [_stored(matrix, width) for matrix in (left, right, plan.c)]
    beforehand: list[Launch] = []
    if left.tag == "reorder":
        depth = round_up(k, layout.WIDEST) if streams else DEPTH
        views[layout.LEFT] = _reordered_left(device, plan, depth, beforehand)
    if looks_up:
        views[layout.RIGHT] = _reordered_for_tables(device, plan, beforehand)
    elif right.tag == "reorder":
        views[layout.RIGHT] = _reordered_right(device, plan, width, beforehand)
    if plan.wraps:  # C's integers pass through as the bits of floats, like the sums
        views[layout.RESULT]["format"] = Format.float32
    views += [_operand(0.0 if each.group_scales is None else each.group_scales) for each in (left, right)]
    for step in (left.step, right.step, *plan.steps):
        views += _step(step)

    job, scratch = _divide(device, plan, width, streams)
    if looks_up:
        job.update(looks_up=True, stream_depth=k)
    job.update(function=compiled(streams, plan.real).address, views=len(views))
    records = _records([job], layout.JOB), _records(views, layout.VIEW)

    def launch(_memory: object = views) -> None:  # the records hold only addresses
        run(*records, scratch)

    return Prepared([launch], beforehand)


def _divide(device: Device, plan: Plan, width: int, streams: bool) -> tuple[Fields, Array]:
    """The job's record, and scratch for the threads among which it is shared."""
    m, n, k = plan.shape
    is_large = plan.batch * round_up(m, TILE_ROWS) * round_up(n, width) * k >= _LEAST_FOR_THREADS
    threads = device.compute_units if is_large else 1
    an_item = 1 if plan.batch >= 4 * threads else threads // math.gcd(plan.batch, threads)
    shares = share_out(m, n, k, plan.real.itemsize, width, an_item)
    job: Fields = {name: getattr(plan, name) for name in ("alpha", "beta", "group_size", "is_whole", "wraps")}
    job.update(m=m, n=n, k=k, share_rows=shares.rows, share_columns=shares.columns)
    job["tasks"] = plan.batch * shares.threads

    block_columns = BLOCK_ROW_BYTES // plan.real.itemsize
    rows, columns = min(shares.rows, layout.SUM_ROWS), min(shares.columns, layout.SUM_COLUMNS)
    if not streams:
        sizes = [round_up(rows, _SQUARE) * DEPTH, DEPTH * min(columns, block_columns)]
        strips = 1 if k <= DEPTH else rows // TILE_ROWS * ceil_div(columns, block_columns)
    else:
        sizes = [(_SQUARE if plan.left.by_columns else m) * round_up(k, layout.WIDEST), 0]
        strips = layout.SUM_COLUMNS // layout.STRIP
        if plan.right.tag == "reorder":  # panel after panel, in the order of memory
            job.update(
                stream_columns=width, stream_depth=DEPTH, stream_ahead=2048 * 8 // plan.right.format.bits
            )
        else:  # a few rows side by side, each for a page or so
            job.update(stream_columns=layout.SUM_COLUMNS, stream_depth=8, stream_ahead=2 * width)
    starts = np.cumsum([layout.FIXED_SCRATCH, *sizes, strips * TILE_ROWS * layout.STRIP]).tolist()
    job.update(packed_left=starts[0], packed_right=starts[1], sums=starts[2], scratch=starts[3])
    scratch = device.empty((min(threads, job["tasks"]), starts[3]), plan.real)
    scratch.fill(0)  # tiles overhang into it, where a subnormal left-over would slow them
    return job, scratch.view(np.uint8)


def _stored(matrix: Matrix, width: int) -> Fields:
    strides = {"item_stride": matrix.size, "row_stride": matrix.stride, "panel_stride": width}
    return {"array": matrix.array, "format": matrix.format, "by_columns": matrix.by_columns, **strides}


def _reordered_left(device: Device, plan: Plan, depth: int, beforehand: list[Launch]) -> Fields:
    """Widened, in slices of k: just what a call would pack."""
    m, _, k = plan.shape
    packed = device.empty((plan.batch, ceil_div(k, depth), round_up(m, TILE_ROWS), depth), plan.real)

    def reorder() -> None:
        padded = np.zeros((plan.batch, packed.shape[2], round_up(k, depth)), plan.real)
        _array.widen(np, plan.left, padded[:, :m, :k])
        packed[...] = padded.reshape(*padded.shape[:2], -1, depth).swapaxes(1, 2)

    beforehand.append(reorder)
    return {
        "array": packed,
        "is_packed": True,
        "item_stride": packed[0].size,
        "panel_stride": packed[0, 0].size,
    }


def _reordered_right(device: Device, plan: Plan, width: int, beforehand: list[Launch]) -> Fields:
    """In panels as wide as a tile, and still in its own format: weights are bound by their bytes."""
    right, (_, n, k) = plan.right, plan.shape
    panels, in_a_byte = ceil_div(n, width), 2 if right.format.bits == 4 else 1
    packed = device.empty((plan.batch, panels, k, width // in_a_byte), right.array.dtype)
    beforehand.append(partial(_lay_out_panels, right, packed, width))
    return {
        "array": packed,
        "format": right.format,
        "is_packed": right.format.name == plan.real.name and not right.step.action,
        "item_stride": panels * k * width,
        "panel_stride": k * width,
        "row_stride": width,
    }


def _reordered_for_tables(device: Device, plan: Plan, beforehand: list[Launch]) -> Fields:
    _, n, k = plan.shape
    depth = round_up(k, tables.BLOCK)
    packed = device.empty((plan.batch, n, depth // 2), plan.right.array.dtype)
    beforehand.append(partial(tables.lay_out_columns, plan.right, packed))
    return {"array": packed, "format": plan.right.format, "item_stride": n * depth, "row_stride": depth}


def _lay_out_panels(matrix: Matrix, packed: Array, width: int) -> None:
    values = _array.elements(np, matrix, len(packed))
    for index, left in enumerate(range(0, matrix.columns, width)):
        panel = values[:, :, left : left + width]
        if panel.shape[2] < width:
            panel = np.pad(panel, ((0, 0), (0, 0), (0, width - panel.shape[2])))
        packed[:, index] = panel[..., ::2] & 15 | panel[..., 1::2] << 4 if matrix.format.bits == 4 else panel


def _operand(operand: Operand) -> Fields:
    if isinstance(operand, float):
        return {"constant": operand}
    rows, columns = operand.shape
    strides = {"row_stride": columns * (rows > 1), "panel_stride": columns > 1}
    return {"array": operand, "format": Format[str(operand.dtype)], **strides}


def _step(step: Step) -> list[Fields]:
    first, *others = [*map(_operand, step.operands), {}, {}, {}][:3]
    return [{**first, "action": step.action, "operands": len(step.operands)}, *others]


def _records(entries: list[Fields], dtype: np.dtype[Any]) -> Array:
    records = np.zeros(len(entries), dtype)
    for record, fields in zip(records, entries, strict=True):
        for name, value in fields.items():
            if name == "array":
                record["address"] = value.ctypes.data
            else:
                record[name] = value
    return records
