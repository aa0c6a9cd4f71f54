"""Applying a step to a block of scratch while it is in the cache."""

import math
from typing import Any

import numpy as np

from kernelzoo._simd import helper, inlined, lanes, load, store, where, zeros
from kernelzoo._tile import ROW
from kernelzoo._vector_math import erf, exp
from kernelzoo.device import Array
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._numba.arithmetic import rint, rounded_product, to_bfloat16
from kernelzoo.linalg.gemm_ex._numba.conversions import read
from kernelzoo.linalg.gemm_ex._numba.layout import OPERANDS, WIDEST
from kernelzoo.linalg.gemm_ex._plan import Action

_INT4 = int(Format.int4)
_GELU = 2 * math.sqrt(2 / math.pi)
_SQRT_HALF = math.sqrt(0.5)


@helper
def copy_in(work: Array, start: int, view: Any, position: int, count: int) -> None:
    """Widen a vector of a matrix or an operand into scratch."""
    store(work, start, read(work, view.address, position, count, view.format))


@helper
def fetch(work: Array, start: int, view: Any, row: int, column: int, count: int) -> None:
    """Put an operand's values for a vector of a row into scratch."""
    if view.address == 0:
        store(work, start, zeros(work, ROW) + view.constant)
    elif view.panel_stride:
        copy_in(work, start, view, row * view.row_stride + column, count)
    else:
        copy_in(work, start, view, row * view.row_stride, np.int64(1))
        store(work, start, zeros(work, ROW) + work[start])


@helper
def apply_step(work: Array, views: Array, step: int, block: tuple[int, ...], area: tuple[int, ...]) -> None:
    """`block` is the start, row stride and panel stride of `area`: a top, a left, rows and columns."""
    start, row_stride, panel_stride = block
    top, left, rows, columns = area
    action, width = views[step].action, lanes(work, ROW)
    if action == Action.nothing:
        return
    for column in range(0, columns, width):
        for row in range(rows):
            for index in range(views[step].operands):
                view = views[step + index]
                if row == 0 or view.row_stride:
                    fetch(work, OPERANDS + index * WIDEST, view, top + row, left + column, columns - column)
            position = start + row * row_stride + column // width * panel_stride
            store(work, position, _act(action, load(work, position, ROW), work))


@inlined
def expand(x: Any, zero: Any, scale: Any, offset: Any) -> Any:
    return to_bfloat16(rounded_product(x - zero, scale) + offset)


@inlined
def expand_as(code: int, x: Any, zero: Any, scale: Any, offset: Any) -> Any:
    """Signed weights have no zero point."""
    return to_bfloat16(rounded_product(x, scale)) if code == _INT4 else expand(x, zero, scale, offset)


@helper
def fetch_operands(work: Array, views: Array, step: int, column: int, count: int) -> None:
    """For a step whose operands are the same in every row. `operands_of` then has them."""
    for index in range(views[step].operands):
        fetch(work, OPERANDS + index * WIDEST, views[step + index], np.int64(0), column, count)


@inlined
def operands_of(work: Array) -> tuple[Any, Any, Any]:
    return (
        load(work, OPERANDS, ROW),
        load(work, OPERANDS + WIDEST, ROW),
        load(work, OPERANDS + 2 * WIDEST, ROW),
    )


@inlined
def _act(action: int, x: Any, work: Array) -> Any:
    p, q, r = operands_of(work)
    if action == Action.add:
        return x + (p - q) * r
    if action == Action.multiply:
        return x * q * p
    if action == Action.scale:
        return x * p + q
    if action == Action.divide:
        return x / p
    if action == Action.relu:
        return where(x < 0.0, 0.0, x)
    if action == Action.prelu:
        return where(x < 0.0, p * x, x)
    if action == Action.clip:
        x = where(x < p, p, x)
        return where(x > q, q, x)
    if action == Action.expand:
        return expand(x, p, q, r)
    if action == Action.quantize:
        x = rint(rounded_product(x, p) - q)
        return where(x < -128.0, -128.0, where(x > 127.0, 127.0, x)) * r + q
    if action == Action.gelu_erf:
        return x * 0.5 * (1.0 + erf(x * _SQRT_HALF))
    return _through_exp(action, x, p)


@inlined
def _through_exp(action: int, x: Any, slope: Any) -> Any:
    """The activations that are a fraction in one exponential, which they share to keep the code small."""
    if action == Action.gelu_tanh:
        power = x * (-_GELU - _GELU * 0.044715 * x * x)
    elif action == Action.swish:
        power = 0.0 - slope * x
    elif action == Action.tanh:
        power = 2.0 * x
    elif action == Action.mish:
        power = x
    else:
        power = 0.0 - x
    if action == Action.mish or action == Action.tanh:
        power = where(power > 40.0, 40.0, power)  # the fraction is 1 by then, and later inf / inf
    e = exp(power)
    if action == Action.mish:
        e = e * (e + 2.0)
        return x * (e / (e + 2.0))
    if action == Action.sigmoid:
        return 1.0 / (1.0 + e)
    if action == Action.tanh:
        s = x * x  # near zero e - 1 cancels, and a continued fraction takes over
        is_small = s < 0.0625
        above = where(is_small, x * (10395.0 + s * (1260.0 + s * 21.0)), e - 1.0)
        return above / where(is_small, 10395.0 + s * (4725.0 + s * (210.0 + s)), e + 1.0)
    return x / (1.0 + e)
