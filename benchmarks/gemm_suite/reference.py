"""The true result in float64, and for each element how far rounding in a right kernel can move it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from kernelwatch import sampled
from kernelwatch.gemm import GemmSpec, Operation

from .values import Values, convert, group_size_of, is_integer, is_transposed, matrices_of

Operands = dict[str, Values]

_MOST_WHOLE_ELEMENTS = 2**22
_MOST_WHOLE_FLOPS = 2**35


@dataclass(frozen=True)
class Reference:
    index: Any  # into C as (batch, m, n): the whole, or sampled positions
    values: Values  # before the conversion to C's type
    limits: Values

    @property
    def nbytes(self) -> int:
        return self.values.nbytes + self.limits.nbytes


def operand_name(position: int, operation: Operation, role: str) -> str:
    return f"{role} of {operation.kind} {position + 1}"


def working_bytes(spec: GemmSpec) -> int:
    """Values, limits and their temporaries come to a dozen float64 arrays of C's shape."""
    return 12 * 8 * spec.batch * spec.m * spec.n if _is_whole(spec) else 0


def _is_whole(spec: GemmSpec) -> bool:
    return spec.batch * spec.m * spec.n <= _MOST_WHOLE_ELEMENTS and spec.flops <= _MOST_WHOLE_FLOPS


def compute_reference(spec: GemmSpec, inputs: Mapping[str, Values], is_random: bool) -> Reference:
    """`is_random` says whether the factors' values vary enough for their rounding errors to cancel."""
    real = np.finfo(np.float64 if spec.c_type == "f64" else np.float32)
    chain = [
        (operation, _read_operands(spec, position, operation, inputs, real.dtype))
        for position, operation in enumerate(spec.operations)
    ]
    pre = {operation.kind: operands for operation, operands in chain if operation.changes_the_product}
    a, b = _factors(spec, inputs, pre)
    index, sums = _product(spec, a, b)

    def at(values: Values) -> Values:
        return values if index is ... else np.broadcast_to(values, (spec.batch, spec.m, spec.n))[index]

    old = (
        at(matrices_of(inputs["c"], spec.storages[2], spec.batch, spec.c_type)) if spec.beta else np.zeros(())
    )
    alpha = 1.0 if "a_quant" in pre else spec.alpha
    if spec.acc_type == "s32" and not pre:
        if spec.c_type == "s32" and not chain:
            exact = int(alpha) * _wrapped(sums) + int(spec.beta) * old.astype(np.int64)
            return Reference(index, _wrapped(exact).astype(float), np.zeros(()))
        sums, limits = _wrapped(sums).astype(float), np.zeros(())
    else:
        # Cauchy and Schwarz bound every partial sum by this.
        largest = at(np.sqrt(np.vecdot(a, a))[:, :, None]) * at(
            np.sqrt(np.einsum("ikn,ikn->in", b, b))[:, None]
        )
        walk = 2 * math.sqrt(spec.k) * np.abs(sums) + 4 * largest
        limits = abs(alpha) * (
            real.eps * (walk if is_random else (spec.k + 4) * largest) + spec.k * real.tiny
        )

    product, added = alpha * sums, spec.beta * old.astype(float)
    x, size = product + added, np.abs(product) + np.abs(added)
    is_exact = spec.acc_type == "s32" and not pre and (is_integer(spec.c_type) or not spec.beta)
    limits = limits + 2 * real.eps * (
        np.where(size < 2**24, 0, size) if is_exact else size + real.tiny / real.eps
    )
    if "a_quant" in pre:
        scale = at(pre["a_quant"]["scale"])
        x, limits = x / scale, (limits + 2 * real.eps * size) / np.abs(scale)
    for operation, operands in chain:
        if not operation.changes_the_product:
            here = {role: at(values).astype(float) for role, values in operands.items()}
            x, limits = _apply(operation.kind, x, limits, here, real)
    return Reference(index, x, limits)


def _read_operands(
    spec: GemmSpec, position: int, operation: Operation, inputs: Mapping[str, Values], real: np.dtype[Any]
) -> Operands:
    stored = {each.role: inputs[operand_name(position, operation, each.role)] for each in operation.operands}
    return {
        role: (each.T if is_transposed(spec, operation) else each).astype(real)
        for role, each in stored.items()
    }


def _factors(
    spec: GemmSpec, inputs: Mapping[str, Values], pre: Mapping[str, Operands]
) -> tuple[Values, Values]:
    """op(A) and op(B), with a pre-operation worked into them. Quantising and expanding are defined in f32."""
    a = matrices_of(inputs["a"], spec.storages[0], spec.batch, spec.a_type)
    b = matrices_of(inputs["b"], spec.storages[1], spec.batch, spec.b_type)
    for operation in spec.operations:
        operands = pre.get(operation.kind, {})
        zero = operands.get("zero", np.float32(0))
        if operation.kind == "a_quant":  # alpha * Q * B + z * (column sums of B), as one product
            quantized = np.rint(a.astype(np.float32) * operands["scale"] - zero).clip(-128, 127)  # keeps NaN
            a = spec.alpha * quantized.astype(float) + zero
        elif operation.kind == "woq":
            b = b.astype(np.float32)
            if spec.b_type == "s4":
                b = b * operands["scale"]
            elif all(is_integer(each.type) for each in operation.operands if each.role == "zero"):
                b = (b - zero) * operands["scale"]
            else:
                b = (b - 8) * operands["scale"] + zero
            b = convert(b, "bf16")
        elif operation.kind == "group_scale":
            group = np.arange(spec.k) // group_size_of(operation, spec.k)
            a, b = (
                a * operands["a_scale"][group].T.astype(float),
                b * operands["b_scale"][group].astype(float),
            )
    return a.astype(float), b.astype(float)


def _product(spec: GemmSpec, a: Values, b: Values) -> tuple[Any, Values]:
    if _is_whole(spec):
        return ..., a @ b

    def compute(lines: Values, columns: Values) -> Values:
        sums: Values = np.vecdot(a[lines // spec.m, lines % spec.m], b[lines // spec.m, :, columns])
        return sums

    sample = sampled((spec.batch * spec.m, spec.n), compute)
    return (*divmod(sample.index[0], spec.m), sample.index[1]), sample.values


def _wrapped(whole: Values) -> Values:
    return whole.astype(np.int64).astype(np.int32).astype(np.int64)


def _sigmoid(x: Values) -> Values:
    return np.asarray(np.exp(-np.logaddexp(0, -x)))


def _gelu_erf(x: Values) -> Values:
    from scipy.special import erfc  # slow to import, and discovery imports this module

    return np.asarray(x / 2 * erfc(-x / math.sqrt(2)))


_EXACT: dict[str, Callable[..., Values]] = {
    "relu": lambda x: np.maximum(x, 0),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
}
_ARITHMETIC: dict[str, Callable[..., Values]] = {
    "prelu": lambda x, alpha: np.where(x < 0, alpha * x, x),
    "bias": lambda x, bias, scale=1, zero=0: x + (bias - zero) * scale,
    "scale": lambda x, scale, zero=0: x * scale + zero,
    "matrix_add": lambda x, matrix, scale=1: x + scale * matrix,
    "matrix_mul": lambda x, matrix, scale=1: x * scale * matrix,
}
_CURVES: dict[str, Callable[..., Values]] = {
    "gelu_tanh": lambda x: x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))),
    "gelu_erf": _gelu_erf,
    "swish": lambda x, alpha: x * _sigmoid(alpha * x),
    "tanh": np.tanh,
    "sigmoid": _sigmoid,
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
}


def _apply(kind: str, x: Values, limits: Values, operands: Operands, real: Any) -> tuple[Values, Values]:
    """The limit afterwards is what the operation makes of the one before, plus its own rounding."""
    function = (_EXACT | _ARITHMETIC | _CURVES)[kind]
    if kind not in _EXACT:
        limits = limits + real.eps * np.abs(x)  # rounding a product with x is like moving x
    y = function(x, **operands)
    limits = np.maximum(*(np.abs(function(end, **operands) - y) for end in (x - limits, x + limits)))
    if kind in _ARITHMETIC:
        limits += real.eps * (np.abs(y) + np.abs(function(np.zeros(()), **operands))) + real.tiny
    elif kind in _CURVES:  # GELU is usually computed as x times a sum that cancels
        limits += 8 * real.eps * np.abs(x if kind.startswith("gelu") else y) + 2 * real.tiny * (1 + np.abs(x))
    return y, limits
