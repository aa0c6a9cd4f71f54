"""A rough cost for each operation of HLO or ATen. It only decides which change is named first."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

_PRODUCTS_AN_ADDITION = 16  # a tuned matrix product keeps its operands in registers
_LIBRARY_CALL = 8  # for each element of a routine of which nothing is known
_CALLBACK = 100_000  # a call from a program back into Python takes tens of microseconds
_SLOW = re.compile(
    r"exp.*|log(|2|10|1p|istic|-plus-one)|a?(sin|cos|tan)(e|ine|h|2)?|pow(er)?|erf.*|sigmoid|cbrt|l?gamma"
    r"|remainder|fmod|gather|index|embedding"
)
_SLOW_FACTOR = 4
_LINEAR_ALGEBRA = re.compile(r"lapack|blas|solver|linalg")
_SORTS = re.compile(r"sort|topk", re.IGNORECASE)
_SCATTERS = re.compile(r"scatter.*|index_put_?|index_add")
_REDUCTIONS = re.compile(
    r"reduce.*|sum|mean|prod|var.*|a?(max|min)|arg(max|min)|any|cum.*|.*pool.*|.*softmax.*"
)


class ArrayType(NamedTuple):
    dtype: str  # as both compilers abbreviate it, such as f32
    shape: tuple[int, ...]  # -1 for a size that is not known

    def __str__(self) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape))}]".replace("-1", "?")

    @property
    def elements(self) -> int:
        return abs(math.prod(self.shape))

    @property
    def words(self) -> float:
        """Its size in float32 elements. A narrower type is seldom quicker to compute with."""
        return self.elements * {"f64": 2, "s64": 2, "i64": 2, "c64": 2, "c128": 4}.get(self.dtype, 1)


class OperationCost(NamedTuple):
    arrays: str
    work: float


def of_a_product(result: ArrayType, factors: Sequence[ArrayType], terms: float) -> OperationCost:
    """The cost of a matrix product or a convolution, in which each result is a sum of `terms`."""
    reading = sum(each.words for each in factors)
    return OperationCost(", ".join(map(str, factors)), reading + result.words * terms / _PRODUCTS_AN_ADDITION)


def of_a_library_call(name: str, arrays: Sequence[ArrayType]) -> OperationCost:
    largest = _largest(arrays)
    side = min(largest.shape[-2:], default=0) if _LINEAR_ALGEBRA.search(name) else 0
    work = max(_LIBRARY_CALL, side / _SLOW_FACTOR) * largest.words + _CALLBACK * ("callback" in name)
    return OperationCost(str(largest) if arrays else "", work)


def of_another(name: str, results: Sequence[ArrayType], operands: Sequence[ArrayType]) -> OperationCost:
    if _SORTS.fullmatch(name):
        array = _largest(operands)
        factor = _SLOW_FACTOR * math.log2(max((2, *array.shape[-1:])))
    elif _SCATTERS.fullmatch(name):
        array, factor = _largest(operands[1:]), _SLOW_FACTOR
    elif _REDUCTIONS.fullmatch(name):
        array, factor = _largest(operands), 1
    else:
        array, factor = _largest(results), _SLOW_FACTOR if _SLOW.fullmatch(name) else 1
    return OperationCost(str(array), factor * array.words)


def _largest(arrays: Sequence[ArrayType]) -> ArrayType:
    return max(arrays, key=lambda each: each.elements, default=ArrayType("", ()))
