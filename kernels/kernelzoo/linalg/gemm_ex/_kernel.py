"""The general product for OpenCL and CUDA: a pass widens each factor, and the product works on those."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch
from kernelzoo.linalg.gemm._kernel import bind_tiled
from kernelzoo.linalg.gemm_ex._formats import EXACT_DEPTH, Format
from kernelzoo.linalg.gemm_ex._interface import Prepared
from kernelzoo.linalg.gemm_ex._plan import Matrix, Plan

_PANEL_ROWS = 12
_SHARE_STEP = 96  # rows or columns: whole panels of either factor
_SHARE_BYTES = 400_000  # of the left factor's panels, which a work group reads once for each of the right's
_SQUARE, _ITEMS = 32, 256


def bind(device: Device, plan: Plan) -> Prepared:
    if plan.steps or plan.group_size or plan.left.step.action or plan.right.step.action:
        raise NotImplementedError("the OpenCL and CUDA kernels of gemm_ex have no pre- or post-operations")
    if 4 in (plan.left.format.bits, plan.right.format.bits):
        raise NotImplementedError("the OpenCL and CUDA kernels of gemm_ex have no 4-bit types")
    each_call: list[Launch] = []
    beforehand: list[Launch] = []

    def schedule(factor: Matrix, launch: Launch) -> None:
        (beforehand if factor.tag == "reorder" else each_call).append(launch)

    each_call += (_on_gpu if device.is_gpu else _on_cpu)(device, plan, schedule)
    return Prepared(each_call, beforehand)


def _on_cpu(device: Device, plan: Plan, schedule: Callable[[Matrix, Launch], None]) -> list[Launch]:
    m, n, k = plan.shape
    program = _build(device, plan, "panels.cl", PANEL_ROWS=_PANEL_ROWS, DEPTH=EXACT_DEPTH)
    packed: list[Array] = []
    for factor, width in (
        (plan.left, _PANEL_ROWS),
        (plan.right.transposed(), 2 * _program.lanes(device, plan.real)),
    ):
        panels = plan.batch * ceil_div(factor.rows, width)
        packed.append(device.empty(panels * width * k, plan.real))
        arguments = (*_factor(factor), packed[-1], np.int32(width))
        schedule(
            factor, device.launcher(program, "pack", (panels * ceil_div(k, EXACT_DEPTH),), (1,), arguments)
        )
    most = min(_SHARE_BYTES // (k * plan.real.itemsize), max(m, n) // (2 * device.compute_units))
    share = max(1, most // _SHARE_STEP) * _SHARE_STEP
    groups = plan.batch * ceil_div(m, share) * ceil_div(n, share)
    arguments = (*_result(plan), *packed, np.int64(k), np.int64(share))
    return [device.launcher(program, "multiply", (groups,), (1,), arguments)]


def _on_gpu(device: Device, plan: Plan, schedule: Callable[[Matrix, Launch], None]) -> list[Launch]:
    m, n, k = plan.shape
    program = _build(device, plan, "staging.cl", SQUARE=_SQUARE, ITEMS=_ITEMS)
    working = np.dtype(np.int32) if plan.is_whole else plan.real

    def is_dense(matrix: Matrix) -> bool:
        return matrix.array.dtype == working and not matrix.by_columns and matrix.stride == matrix.columns

    def dense(matrix: Matrix, by_lines: Matrix, *strides: int) -> Array:
        if matrix.tag == "none" and is_dense(matrix):
            return matrix.array
        copy = device.empty(plan.batch * by_lines.rows * k, working)
        squares = plan.batch * ceil_div(by_lines.rows, _SQUARE) * ceil_div(k, _SQUARE)
        arguments = (*_factor(by_lines), copy, *map(np.int64, strides), np.int32(plan.is_whole))
        schedule(matrix, device.launcher(program, "widen", (squares,), (_ITEMS,), arguments))
        return copy

    left, right = dense(plan.left, plan.left, k, 1), dense(plan.right, plan.right.transposed(), 1, n)
    if is_dense(plan.c) and (plan.alpha, plan.beta) == (1, 0):
        return [bind_tiled(device, left, right, plan.c.array, plan.shape)]
    sums = device.empty(plan.batch * m * n, working)
    arguments = (*_result(plan), sums, np.int64(sums.size))
    finish = device.launcher(program, "finish", (ceil_div(sums.size, _ITEMS),), (_ITEMS,), arguments)
    return [bind_tiled(device, left, right, sums, plan.shape), finish]


def _build(device: Device, plan: Plan, name: str, **constants: int) -> Any:
    source = _program.read(__package__, "elements.h") + _program.read(__package__, name)
    formats = {f"FORMAT_{each.name.upper()}": each for each in Format}
    return _program.build(device, plan.real, source, **formats, **constants)


def _factor(matrix: Matrix) -> tuple[Any, ...]:
    """FACTOR_PARAMETERS, for a matrix whose columns run along k."""
    strides = (1, matrix.stride) if matrix.by_columns else (matrix.stride, 1)
    sizes = (matrix.size, *strides, matrix.rows, matrix.columns)
    return matrix.array, np.int32(matrix.format), *map(np.int64, sizes)


def _result(plan: Plan) -> tuple[Any, ...]:
    """RESULT_PARAMETERS."""
    c, factors = plan.c, (plan.alpha, plan.beta)
    sizes = map(np.int64, (c.rows, c.columns, c.stride))
    whole = (np.int32(each if plan.is_whole else 0) for each in factors)
    return c.array, np.int32(c.format), *sizes, np.int32(plan.is_whole), *map(plan.real.type, factors), *whole
