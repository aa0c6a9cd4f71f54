"""All eigenvalues of a small covariance matrix, but only its leading eigenvectors, which cost the most.

Householder reflections make the matrix tridiagonal. Bisection then finds a vector of eigenvalues at a time,
where LAPACK's iteration finds them one after another. Inverse iteration gives the eigenvectors.
"""

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import njit, prange
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

from kernelzoo._simd import element, helper, lanes, load, load_part, store, sum_lanes, where, zeros
from kernelzoo.device import Array

_FEW = 8  # the gain shrinks with each vector, so at most one in so many is found this way
_LARGEST = 384  # columns, as far as the accuracy is tested
_REGISTERS = 2
_EPS = float(np.finfo(np.float64).eps)
_HALVINGS = 56
_STEPS_IN_RANGE = 8  # of a Sturm sequence, each of which shrinks it by _EPS ** 2 at the most


def solver() -> Callable[[Array, int], tuple[Array, Array]]:
    """A function of the upper triangle and the number of vectors. It gives the largest first."""
    blas = ThreadpoolController().select(user_api="blas")

    def leading(upper: Array, count: int) -> tuple[Array, Array]:
        is_suited = count * _FEW <= len(upper) <= _LARGEST and np.isfinite(upper).all()
        if is_suited and (eigenpairs := _by_bisection(upper, count)):
            return eigenpairs
        with blas.limit(limits=1):  # its threads would go on spinning, on the cores that Numba's need
            values, vectors = np.linalg.eigh(upper, UPLO="U")
        return values[::-1], vectors[:, ::-1][:, :count]

    return leading


def _by_bisection(upper: Array, count: int) -> tuple[Array, Array] | None:
    size, largest = len(upper), float(upper.diagonal().max())
    if largest < sys.float_info.min:
        return None
    scale = 2.0 ** -math.frexp(largest)[1]
    diagonal, beside, mirrors = _tridiagonal(np.multiply(upper, scale, dtype=np.float64))
    values = np.sort(_eigenvalues(diagonal, beside))  # Numba takes a second to compile a sort
    one_block = np.ones(size, np.int32), np.full(size, size, np.int32)
    vectors, failures = lapack.dstein(diagonal, beside[1:], values[-count:], *one_block)
    return None if failures else (values[::-1] / scale, _reflect_back(mirrors, vectors.T[::-1].copy()).T)


@njit(cache=True, error_model="numpy")
def _tridiagonal(upper: Array) -> tuple[Array, Array, Array]:
    """The diagonal, the element before each of those, and each reflection's v in I - v v'."""
    size, width = len(upper), lanes(upper, _REGISTERS)
    strips = np.zeros((-(-size // width), size, width))
    for row in range(size):
        for column in range(size):
            strips[column // width, row, column % width] = upper[min(row, column), max(row, column)]
    mirrors = np.zeros((size + 1, len(strips) * width))
    diagonal, beside, change = np.empty(size), np.zeros(size + 1), np.zeros(mirrors.shape[1])
    for step in range(size):
        # The last reflection is still due: it takes v w' + w v' off the matrix, where w is `change`.
        last, mirror = mirrors[step], mirrors[step + 1]
        for column in range(step, size):
            due = last[step] * change[column] + change[step] * last[column]
            mirror[column] = strips[column // width, step, column % width] - due
        diagonal[step], mirror[step] = mirror[step], 0
        length = math.sqrt(_dot(mirror, mirror))
        if length < _EPS:  # a coupling of this size is rounding, and keeps the Sturm sequence from vanishing
            beside[step + 1], mirror[:] = _EPS, 0
        else:
            beside[step + 1] = -math.copysign(length, mirror[step + 1])
            mirror[step + 1] -= beside[step + 1]
            mirror *= 1 / math.sqrt(length * abs(mirror[step + 1]))
        product = np.zeros(len(change))
        _reflect_and_multiply(strips, step + 1, last, change, mirror, product)
        half = _dot(product, mirror) / 2
        for column in range(len(change)):
            change[column] = product[column] - half * mirror[column]
    return diagonal, beside[:size], mirrors


@helper
def _dot(x: Array, y: Array) -> Any:
    total = zeros(x, _REGISTERS)
    for at in range(0, len(x), lanes(x, _REGISTERS)):
        total += load_part(x, at, len(x) - at, _REGISTERS) * load_part(y, at, len(x) - at, _REGISTERS)
    return sum_lanes(total)


@helper
def _reflect_and_multiply(strips: Array, first: int, v: Array, w: Array, by: Array, product: Array) -> None:
    """One pass over the rest of the matrix applies a reflection and prepares the next."""
    size, width = strips.shape[1], lanes(strips, _REGISTERS)
    for strip in range(first // width, len(strips)):
        across_v, across_w = load(v, strip * width, _REGISTERS), load(w, strip * width, _REGISTERS)
        total = zeros(strips, _REGISTERS)
        for row in range(first, size):
            at = (strip * size + row) * width
            values = load(strips, at, _REGISTERS) - element(v, row) * across_w - element(w, row) * across_v
            store(strips, at, values)
            total += element(by, row) * values
        store(product, strip * width, total)


@njit(parallel=True, cache=True)
def _eigenvalues(diagonal: Array, beside: Array) -> Array:
    size, width, reach = len(diagonal), lanes(diagonal, _REGISTERS), 0.0
    squares, values = np.empty(size), np.empty(-(-size // width) * width)
    for row in range(size):
        squares[row] = beside[row] ** 2
        reach = max(reach, abs(diagonal[row]) + 2 * abs(beside[row]))
    for group in prange(len(values) // width):
        _bisect(diagonal, squares, 2 * reach, values, np.int64(group) * width)
    return values[:size]


@helper
def _bisect(diagonal: Array, squares: Array, reach: float, values: Array, first: int) -> None:
    """As many eigenvalues lie below x as the leading minors of T - x change their sign."""
    size, zero = len(diagonal), zeros(values, _REGISTERS)
    for rank in range(first, first + lanes(values, _REGISTERS)):
        values[rank] = size - 2 * rank  # agreements less changes of sign, with `rank` changes
    x = zero
    for _ in range(_HALVINGS):
        before, minor, sign, agreement = zero, zero + 1, zero + 1, zero
        for top in range(0, size, _STEPS_IN_RANGE):
            for row in range(top, min(top + _STEPS_IN_RANGE, size)):
                before, minor = minor, (element(diagonal, row) - x) * minor - element(squares, row) * before
                earlier, sign = sign, where(minor < 0, zero - 1, 1)
                agreement += earlier * sign
            scale = 1 / (abs(minor) + abs(before))
            before, minor = before * scale, minor * scale
        reach /= 2
        x += where(agreement < load(values, first, _REGISTERS), zero - reach, reach)
    store(values, first, x)


@njit(cache=True)
def _reflect_back(mirrors: Array, vectors: Array) -> Array:
    for vector in vectors:
        for step in range(len(mirrors) - 1, 0, -1):
            amount = _dot(vector, mirrors[step])
            for index in range(len(vector)):
                vector[index] -= amount * mirrors[step, index]
    return vectors
