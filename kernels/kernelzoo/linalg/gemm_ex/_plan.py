"""A call's arguments, checked and put into the one form that the variants compute.

In that form C is stored by rows. A column-major product becomes its transpose, op(B)' * op(A)', so the two
factors are called left and right.
"""

import math
from collections.abc import Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np

from kernelzoo import _arguments
from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._interface import Operation, Product

Operand = Array | float  # a constant, or a 2-D array that broadcasts against the matrix


class Action(IntEnum):
    """What a step makes of x, given its three operands p, q and r."""

    nothing = 0
    relu = auto()
    prelu = auto()  # slope p
    gelu_tanh = auto()
    gelu_erf = auto()
    swish = auto()  # x / (1 + exp(-p * x))
    tanh = auto()
    sigmoid = auto()
    mish = auto()
    clip = auto()  # from p to q
    add = auto()  # x + (p - q) * r
    multiply = auto()  # x * q * p
    scale = auto()  # x * p + q
    divide = auto()  # by p
    quantize = auto()  # int8(x * p - q) * r + q
    expand = auto()  # bfloat16((x - p) * q + r)


class Step(NamedTuple):
    action: Action = Action.nothing
    operands: tuple[Operand, ...] = ()


class Matrix(NamedTuple):
    array: Array
    format: Format
    rows: int
    columns: int
    stride: int
    by_columns: bool
    tag: str = "none"
    step: Step = Step()  # applied to its elements before the product
    group_scales: Array | None = None  # (groups, 1 or as many as it has lines along k)

    @property
    def size(self) -> int:
        """From one matrix of a batch to the next."""
        return (self.columns if self.by_columns else self.rows) * self.stride

    def transposed(self) -> "Matrix":
        return self._replace(
            rows=self.columns, columns=self.rows, by_columns=not self.by_columns, step=_flipped(self.step)
        )


class Plan(NamedTuple):
    left: Matrix
    right: Matrix
    c: Matrix
    batch: int
    alpha: float
    beta: float
    steps: tuple[Step, ...]  # applied to the result
    group_size: int  # 0 without group scales

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.c.rows, self.c.columns, self.left.columns

    @property
    def real(self) -> np.dtype[Any]:
        """The type of the arithmetic."""
        return np.dtype(np.float64 if self.c.format == Format.float64 else np.float32)

    @property
    def is_whole(self) -> bool:
        """Whether the sums are 32-bit integers."""
        return self.left.format.is_integer and self.right.format.is_integer and not self.group_size

    @property
    def wraps(self) -> bool:
        """Whether alpha and beta are applied in 32-bit integers too."""
        return self.is_whole and self.c.format == Format.int32 and not self.steps


_FROM_INTEGERS = ("int32", "int8", "uint8", "float32", "bfloat16", "float16")
# The dtypes of c, by those of a and b.
_RESULTS: dict[str, dict[str, tuple[str, ...]]] = {
    "float32": {"float32": ("float32",), "float16": ("float32",), "int8": _FROM_INTEGERS},
    "float64": {"float64": ("float64",)},
    "bfloat16": {
        **dict.fromkeys(("bfloat16", "int4", "uint4"), ("float32", "bfloat16")),
        "int8": _FROM_INTEGERS,
    },
    "float16": {"float16": ("float32", "float16")},
    "uint8": {"int8": _FROM_INTEGERS},
    "int8": {"int8": _FROM_INTEGERS},
}
# An operation's action, and the names of p, q and r with their defaults. None marks a required one.
_OPERATIONS: dict[str, tuple[Action, dict[str, float | None]]] = {
    **{name: (Action[name], {}) for name in ("relu", "gelu_tanh", "gelu_erf", "tanh", "sigmoid", "mish")},
    "prelu": (Action.prelu, {"alpha": None}),
    "swish": (Action.swish, {"alpha": None}),
    "clip": (Action.clip, {"low": None, "high": None}),
    "bias": (Action.add, {"bias": None, "zero": 0.0, "scale": 1.0}),
    "scale": (Action.scale, {"scale": None, "zero": 0.0}),
    "matrix_add": (Action.add, {"matrix": None, "zero": 0.0, "scale": 1.0}),
    "matrix_mul": (Action.multiply, {"matrix": None, "scale": 1.0}),
    "a_quant": (Action.quantize, {"scale": None, "zero": 0.0}),
    "woq": (Action.expand, {"scale": None, "zero": 0.0}),
    "group_scale": (Action.nothing, {"a_scale": None, "b_scale": None}),
}
_OPERAND_DTYPES = [each.name for each in Format if each.bits > 4]


def make_plan(a: Array, b: Array, c: Array, product: Product, operations: Sequence[Operation]) -> Plan:
    left, right, result = _matrices(a, b, c, product)
    alpha, beta = product.alpha, product.beta
    if right.format == Format.int8:
        alpha, beta = math.trunc(alpha), math.trunc(beta)
        if max(abs(alpha), abs(beta)) >= 2**31:
            raise ValueError("alpha and beta must fit 32 bits in a product of integers")
    plan = Plan(left, right, result, product.batch, float(alpha), float(beta), (), 0)
    for operation in operations:
        plan = _with_operation(plan, operation, product)
    _check_result(a, b, c, operations)
    if right.format == Format.int8 and not left.format.is_integer and not plan.left.step.action:
        raise ValueError(f"b has dtype int8, which with a of {a.dtype} needs the operation a_quant")
    if product.column_major:
        plan = plan._replace(
            left=plan.right.transposed(), right=plan.left.transposed(), c=result.transposed()
        )
    m, n, _ = plan.shape
    if n == 1 < m and plan.c.stride == 1:  # a column that is as well a row, which fills vectors
        row = plan.c._replace(rows=1, columns=m, stride=m)
        steps = tuple(map(_flipped, plan.steps))
        plan = plan._replace(left=plan.right.transposed(), right=plan.left.transposed(), c=row, steps=steps)
    return plan


def _check_result(a: Array, b: Array, c: Array, operations: Sequence[Operation]) -> None:
    """An operation's `matrix` may be C itself, whose old values it then reads."""
    inputs, matrices = {"a": a, "b": b}, []
    for position, operation in enumerate(operations, 1):
        for name, array in operation.operands.items():
            if array is not None:
                inputs[label := f"{name} of {operation.kind} (operation {position})"] = array
                matrices += [label] if name == "matrix" else []
    _arguments.check_outputs({"c": c}, inputs, in_place=matrices)


def _matrices(a: Array, b: Array, c: Array, product: Product) -> tuple[Matrix, Matrix, Matrix]:
    m, n, k = product.m, product.n, product.k
    if min(m, n, k, product.batch) < 1:
        raise ValueError(f"m, n, k and batch are {m}, {n}, {k} and {product.batch}; each must be positive")
    b_type = str(b.dtype).replace("int8", "int4") if product.four_bit_b else str(b.dtype)
    _check_choice("a has dtype", str(a.dtype), list(_RESULTS))
    _check_choice("b has dtype", b_type, list(_RESULTS[str(a.dtype)]))
    _check_choice("c has dtype", str(c.dtype), _RESULTS[str(a.dtype)][b_type])

    def matrix(name: str, array: Array, rows: int, columns: int, stored_as: str) -> Matrix:
        by_columns = product.column_major != getattr(product, f"trans_{name}", False)
        least, stride = rows if by_columns else columns, getattr(product, f"ld{name}")
        if stride is not None and stride < least:
            raise ValueError(f"ld{name} is {stride}; expected at least {least}")
        tag = getattr(product, f"tag_{name}", "none")
        _check_choice(f"tag_{name} is", tag, ("none", "pack", "reorder"))
        described = Matrix(array, Format[stored_as], rows, columns, stride or least, by_columns, tag)
        size = ceil_div(product.batch * described.size, 2 if described.format.bits == 4 else 1)
        _arguments.check_matching((size,), array.dtype, **{name: array})
        return described

    return (
        matrix("a", a, m, k, str(a.dtype)),
        matrix("b", b, k, n, b_type),
        matrix("c", c, m, n, str(c.dtype)),
    )


def _with_operation(plan: Plan, operation: Operation, product: Product) -> Plan:
    kind, (m, n, k) = operation.kind, plan.shape
    _check_choice("an operation is", kind, list(_OPERATIONS))
    action, defaults = _OPERATIONS[kind]
    for name in operation.operands:
        _check_choice(f"{kind} has an operand", name, list(defaults))

    def operand(name: str, rows: int, columns: int, whole_rows: bool = False) -> Operand:
        if (array := operation.operands.get(name)) is None:
            if defaults[name] is None:
                raise ValueError(f"{kind} lacks its operand {name}")
            return defaults[name]
        _check_choice(f"{name} of {kind} has dtype", str(array.dtype), _OPERAND_DTYPES)
        _arguments.check_dimensions(f"{name} of {kind}", array, 2)
        expected = (
            1 if array.shape[0] == 1 and not whole_rows else rows,
            1 if array.shape[1] == 1 else columns,
        )
        _arguments.check_matching(expected, array.dtype, **{f"{name} of {kind}": array})
        return array

    left, right = plan.left, plan.right
    is_first = not (left.step.action or right.step.action or plan.group_size)
    if kind == "a_quant" and is_first and right.format == Format.int8 and not left.format.is_integer:
        # alpha * Q * B + z * (column sums of B) is (alpha * Q + z) * B.
        scale, zero = operand("scale", m, 1), operand("zero", m, 1)
        unscale = Step(Action.divide, (scale,))
        return plan._replace(
            left=left._replace(step=Step(action, (scale, zero, plan.alpha))),
            alpha=1.0,
            steps=(_flipped(unscale) if product.column_major else unscale, *plan.steps),
        )
    if kind == "woq" and is_first and right.format.bits == 4:
        scale, zero = operand("scale", 1, n), operand("zero", 1, n)
        if right.format == Format.int4 or isinstance(zero, float):
            operands = (0.0, scale, 0.0)
        else:
            operands = (zero, scale, 0.0) if Format[str(zero.dtype)].is_integer else (8.0, scale, zero)
        return plan._replace(right=right._replace(step=Step(action, operands)))
    if kind == "group_scale" and is_first and plan.is_whole:
        size = operation.group_size if 0 < operation.group_size < k else k
        groups = ceil_div(k, size)
        return plan._replace(
            left=left._replace(group_scales=operand("a_scale", groups, m, whole_rows=True)),
            right=right._replace(group_scales=operand("b_scale", groups, n, whole_rows=True)),
            group_size=size,
        )
    if kind in ("a_quant", "woq", "group_scale"):
        raise ValueError(f"{kind} does not go with {left.format.name} by {right.format.name}, or comes twice")
    stored = (n, m) if product.column_major else (m, n)
    return plan._replace(
        steps=(*plan.steps, Step(action, tuple(operand(name, *stored) for name in defaults)))
    )


def _flipped(step: Step) -> Step:
    """For the transposed matrix. Its operands are single rows or columns, so no element moves."""
    operands = (each if isinstance(each, float) else each.reshape(each.shape[::-1]) for each in step.operands)
    return Step(step.action, tuple(operands))


def _check_choice(subject: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise ValueError(f"{subject} {value}; expected {' or '.join(choices) or 'none'}")
