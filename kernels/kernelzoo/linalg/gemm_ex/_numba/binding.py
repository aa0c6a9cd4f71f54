"""Turning a plan into records, scratch and reordered factors."""

import math
from typing import Any

import numpy as np

from kernelzoo._block_product import block_product, strip_bytes
from kernelzoo._callbacks import in_parallel
from kernelzoo._geometry import TILE_ROWS, ceil_div, round_up
from kernelzoo._tile import HAS_BFLOAT_DOTS, HAS_BYTE_DOTS, ROW_BYTES, Kind
from kernelzoo.device import Array, Device
from kernelzoo.linalg.gemm._blocking import BLOCK_ROW_BYTES, DEPTH, GAP_BYTES, block_for, share_out
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._interface import Prepared
from kernelzoo.linalg.gemm_ex._numba import layout, tables, words
from kernelzoo.linalg.gemm_ex._numba.factors import Factors, Fields, stored
from kernelzoo.linalg.gemm_ex._numba.threads import compiled, work
from kernelzoo.linalg.gemm_ex._plan import Action, Operand, Plan, Step

_LEAST_FOR_THREADS = 2**18  # multiply-adds: fewer take less time than waking a thread
_MOST_STREAMED_ROWS = {Action.nothing: 3, Action.expand: 1}  # each row converts the right factor anew
_SQUARE = 16  # the most rows that a transposing copy writes at once


def bind(device: Device, plan: Plan) -> Prepared:
    m, _, k = plan.shape
    left, right, kind = plan.left, plan.right, _kind_for(plan)
    looks_up = tables.suits(right) and m <= _MOST_STREAMED_ROWS[Action.nothing]
    has_dots = kind > Kind.short_pairs and right.format.bits > 4
    can_stream = not has_dots if right.tag == "reorder" else right.tag == "none" and not right.by_columns
    streams = looks_up or (can_stream and m <= _MOST_STREAMED_ROWS.get(right.step.action, 0))
    kind = Kind.reals if streams else kind

    factors = Factors(device, plan, kind)
    views = [factors.left(streams), factors.right(looks_up), stored(plan.c, factors.width)]
    if plan.wraps:  # C's integers pass through as the bits of floats, like the sums
        views[layout.RESULT]["format"] = Format.float32
    views += [_operand(0.0 if each.group_scales is None else each.group_scales) for each in (left, right)]
    is_bare = views[layout.RIGHT].get("in_a_word") == 8 and not right.step.action
    for step in (left.step, Step(Action.expand, (0.0, 1.0, 0.0)) if is_bare else right.step, *plan.steps):
        views += _step(step)

    job, scratch = _divide(device, plan, factors, streams, views, kind)
    offsets = np.full(job["depth"], words.SIGN_BITS, np.uint32)
    job.update(kind=kind, offsets=offsets.ctypes.data)
    if looks_up:
        job.update(looks_up=True, stream_depth=k)
    job.update(function=compiled(streams, plan.real).address, views=len(views))
    if not streams:
        job.update(product=block_product(plan.real, kind))
    run = in_parallel(work, len(scratch), _records([job], layout.JOB), _records(views, layout.VIEW), scratch)

    def launch(_memory: object = (views, offsets)) -> None:  # the records hold only addresses
        run()

    return Prepared([launch], factors.beforehand)


def _kind_for(plan: Plan) -> Kind:
    left, right = plan.left, plan.right
    if plan.is_whole:
        by_bytes = Kind.signed_by_unsigned if right.format == Format.uint8 else Kind.unsigned_by_signed
        return by_bytes if HAS_BYTE_DOTS else Kind.short_pairs
    is_expanded = right.format.bits == 4 and right.tag == "reorder"
    has_pairs = left.format == Format.bfloat16 and (right.format == Format.bfloat16 or is_expanded)
    return Kind.bfloat_pairs if has_pairs and HAS_BFLOAT_DOTS else Kind.reals


def _divide(
    device: Device, plan: Plan, factors: Factors, streams: bool, views: list[Fields], kind: Kind
) -> tuple[Fields, Array]:
    """The job's record, and scratch for the threads among which it is shared."""
    has_left, has_right = (bool(views[at].get("is_packed")) for at in (layout.LEFT, layout.RIGHT))
    m, n, k = plan.shape
    k, width = ceil_div(k, factors.in_a_lane), factors.width
    is_large = plan.batch * round_up(m, TILE_ROWS) * round_up(n, width) * k >= _LEAST_FOR_THREADS
    threads = device.compute_units if is_large else 1
    an_item = 1 if plan.batch >= 4 * threads else threads // math.gcd(plan.batch, threads)
    shares = share_out(m, n, k, plan.real.itemsize, width, an_item, packs_a=not has_left)
    job: Fields = {name: getattr(plan, name) for name in ("alpha", "beta", "group_size", "is_whole", "wraps")}
    job.update(m=m, n=n, k=k, share_rows=shares.rows, share_columns=shares.columns)
    job["tasks"] = plan.batch * shares.threads

    rows, columns = min(shares.rows, layout.SUM_ROWS), min(shares.columns, layout.SUM_COLUMNS)
    is_exact, splits = plan.left.format.is_integer and kind == Kind.reals, kind == Kind.short_pairs
    if has_left and not (is_exact or splits):
        depth, row_bytes = block_for(k, columns * plan.real.itemsize, ROW_BYTES, packs=not has_right)
    else:
        depth, row_bytes = DEPTH // (1 + splits), BLOCK_ROW_BYTES  # a word that is split becomes two
    block_columns = min(columns, row_bytes // plan.real.itemsize)
    is_bare = (plan.alpha, plan.beta, plan.steps, plan.group_size) == (1, 0, (), 0)
    is_direct = is_bare and (plan.wraps if plan.is_whole else plan.c.format.name == plan.real.name)
    job.update(depth=depth, block_columns=block_columns, is_direct=is_direct)
    if not streams:
        sizes = [0 if has_left else round_up(rows, _SQUARE) * depth, depth * block_columns]
        strips = 1 if k <= depth or is_direct else rows // TILE_ROWS * ceil_div(columns, block_columns)
    else:
        sizes = [(_SQUARE if plan.left.by_columns else m) * round_up(k, layout.WIDEST), 0]
        strips = layout.SUM_COLUMNS // layout.STRIP
        if plan.right.tag == "reorder":  # panel after panel, in the order of memory
            job.update(
                stream_columns=width, stream_depth=DEPTH, stream_ahead=2048 * 8 // plan.right.format.bits
            )
        else:  # a few rows side by side, each for a page or so
            job.update(stream_columns=layout.SUM_COLUMNS, stream_depth=8, stream_ahead=2 * width)
    sizes += [splits * 2 * depth * lines for lines in (rows, block_columns)]
    sizes.append(strip_bytes(depth * (1 + splits), plan.real.itemsize) // plan.real.itemsize)
    starts = np.cumsum([layout.FIXED_SCRATCH, *sizes, strips * TILE_ROWS * layout.STRIP]).tolist()
    job.update(zip((*layout.BLOCKS, "sums", "scratch"), starts, strict=True))
    gap = GAP_BYTES // plan.real.itemsize if threads > 1 else 0
    scratch = device.empty((min(threads, job["tasks"]), job["scratch"] + gap), plan.real)
    scratch.fill(0)  # tiles overhang into it, where a subnormal left-over would slow them
    return job, scratch.view(np.uint8)


def _operand(operand: Operand) -> Fields:
    if isinstance(operand, float):
        return {"constant": operand}
    rows, columns = operand.shape
    strides = {"row_stride": columns if rows > 1 else 0, "panel_stride": columns > 1}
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
