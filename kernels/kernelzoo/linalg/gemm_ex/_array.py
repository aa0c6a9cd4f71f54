"""The general product for NumPy and CuPy: widen the factors, call BLAS, then work on the whole result."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from kernelzoo._matmul import matmul
from kernelzoo.device import Array, Device, Launch
from kernelzoo.linalg.gemm_ex._formats import EXACT_DEPTH, Format
from kernelzoo.linalg.gemm_ex._interface import Prepared
from kernelzoo.linalg.gemm_ex._plan import Action, Matrix, Plan, Step


def bind(device: Device, plan: Plan) -> Prepared:
    xp = device.xp
    if xp is not np and any(matrix.format == Format.bfloat16 for matrix in (plan.left, plan.right, plan.c)):
        raise NotImplementedError("the CuPy variant of gemm_ex has no bfloat16")
    each_call: list[Launch] = []
    beforehand: list[Launch] = []
    factors = []
    for matrix in (plan.left, plan.right):
        if matrix.tag == "none" and matrix.format.name == plan.real.name and not matrix.step.action:
            factors.append(elements(xp, matrix, plan.batch))
            continue
        # BLAS takes either order, so only `reorder`, which has the time, undoes a transposition.
        if matrix.by_columns and matrix.tag != "reorder":
            factor = device.empty((plan.batch, matrix.columns, matrix.rows), plan.real).swapaxes(1, 2)
        else:
            factor = device.empty((plan.batch, matrix.rows, matrix.columns), plan.real)
        (beforehand if matrix.tag == "reorder" else each_call).append(partial(widen, xp, matrix, factor))
        factors.append(factor)
    c = elements(xp, plan.c, plan.batch)
    if c.dtype == plan.real and not (plan.is_whole or plan.group_size or plan.steps or plan.beta):
        each_call.append(partial(matmul, xp, factors[0], factors[1], c))
        each_call += [partial(xp.multiply, c, plan.alpha, out=c)] if plan.alpha != 1 else []
    else:
        each_call.append(partial(_compute, xp, plan, factors[0], factors[1], c))
    return Prepared(each_call, beforehand)


def elements(xp: Any, matrix: Matrix, batch: int) -> Array:
    """As (batch, rows, columns). A view, unless they have four bits."""
    flat = matrix.array
    if matrix.format.bits == 4:  # shifting a signed byte right extends its sign
        flat = xp.stack([flat << 4 >> 4, flat >> 4], axis=1).reshape(-1)[: batch * matrix.size]
    lines = flat.reshape(batch, -1, matrix.stride)
    return lines[:, :, : matrix.rows].swapaxes(1, 2) if matrix.by_columns else lines[:, :, : matrix.columns]


def widen(xp: Any, matrix: Matrix, target: Array) -> None:
    target[...] = elements(xp, matrix, len(target))
    if matrix.step.action:
        target[...] = _apply(xp, matrix.step, target)


def _compute(xp: Any, plan: Plan, left: Array, right: Array, c: Array) -> None:
    x = _sums(xp, plan, left, right)
    working = np.dtype(np.int32) if plan.wraps else plan.real
    x = x.astype(working, copy=False)
    if plan.alpha != 1:
        x *= working.type(plan.alpha)
    if plan.beta:
        x += working.type(plan.beta) * c.astype(working, copy=False)
    for step in plan.steps:
        x = _apply(xp, step, x)
    if plan.c.format.is_integer and not plan.wraps:
        limits = np.iinfo(c.dtype)  # float32 cannot hold the largest int32
        x = xp.clip(xp.rint(x).astype(np.float64 if limits.bits == 32 else x.dtype), limits.min, limits.max)
    with np.errstate(over="ignore"):
        c[...] = x


def _sums(xp: Any, plan: Plan, left: Array, right: Array) -> Array:
    k = plan.shape[2]
    depth = plan.group_size or (EXACT_DEPTH if plan.is_whole else k)
    total = None
    for group, front in enumerate(range(0, k, depth)):
        part = matmul(xp, left[:, :, front : front + depth], right[:, front : front + depth])
        if plan.is_whole:
            part = part.astype(np.int32)
        elif plan.left.group_scales is not None and plan.right.group_scales is not None:
            part *= plan.left.group_scales[group, :, None].astype(plan.real)
            part *= plan.right.group_scales[group].astype(plan.real)
        total = part if total is None else xp.add(total, part, out=total)
    return total


def _apply(xp: Any, step: Step, x: Array) -> Array:
    operands = (each if isinstance(each, float) else each.astype(x.dtype) for each in step.operands)
    with np.errstate(over="ignore"):  # an exponential that overflows still gives the right limit
        return _FORMULAS[step.action](xp, x, *operands)


def _erf(xp: Any, x: Array) -> Array:
    if xp is np:
        from scipy.special import erf
    else:
        from cupyx.scipy.special import erf
    return erf(x)


def _to_bfloat16(x: Array) -> Array:
    bits = x.view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & np.uint32(0xFFFF0000)).view(np.float32)


_FORMULAS: dict[Action, Callable[..., Array]] = {
    Action.relu: lambda xp, x: xp.maximum(x, 0),
    Action.prelu: lambda xp, x, slope: xp.where(x < 0, slope * x, x),
    Action.gelu_tanh: lambda xp, x: (
        x / 2 * (1 + xp.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))
    ),
    Action.gelu_erf: lambda xp, x: x / 2 * (1 + _erf(xp, x * math.sqrt(0.5))),
    Action.swish: lambda xp, x, slope: x / (1 + xp.exp(-slope * x)),
    Action.tanh: lambda xp, x: xp.tanh(x),
    Action.sigmoid: lambda xp, x: 1 / (1 + xp.exp(-x)),
    Action.mish: lambda xp, x: x * xp.tanh(xp.log1p(xp.exp(x))),
    Action.clip: lambda xp, x, low, high: xp.minimum(xp.maximum(x, low), high),
    Action.add: lambda xp, x, value, zero, scale: x + (value - zero) * scale,
    Action.multiply: lambda xp, x, value, scale: x * scale * value,
    Action.scale: lambda xp, x, scale, zero: x * scale + zero,
    Action.divide: lambda xp, x, scale: x / scale,
    Action.quantize: lambda xp, x, s, z, alpha: xp.clip(xp.rint(x * s - z), -128, 127) * alpha + z,
    Action.expand: lambda xp, x, zero, scale, offset: _to_bfloat16((x - zero) * scale + offset),
}
