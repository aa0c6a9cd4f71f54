"""exp, log, erf, sine and cosine for the vectors of `_simd`, without branches or calls. NaN gives NaN.

`_vector_math.h` has the same algorithms in C.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from kernelzoo._series import ERF, ERF_LIMIT, ERF_PIVOT, EXP, LN2_HIGH, LN2_LOW, LOG, SINE, Series
from kernelzoo._simd import Vector, inlined, where

_LN2 = math.log(2)
_SQRT2 = math.sqrt(2)


class _Format:
    """A vector's floating-point format, and constants of its width."""

    def __init__(self, vector: Vector) -> None:
        self.info = np.finfo(vector.element.name)
        self.fraction_bits = self.info.nmant
        self.bias = self.info.maxexp - 1
        self.floats = vector.llvm
        self.integers = ir.VectorType(ir.IntType(self.info.bits), vector.lanes)

    def float(self, value: float) -> Any:
        return self.floats([self.floats.element(value)] * self.floats.count)

    def integer(self, value: int) -> Any:
        return self.integers([self.integers.element(value)] * self.integers.count)


def _constant(value_of: Any) -> Any:
    """An intrinsic that gives a vector like its argument, filled with a property of the format."""

    @intrinsic
    def constant(typing: Any, x: Any) -> Any:
        form = _Format(x)
        return x(x), lambda *_: form.float(float(value_of(form)))

    return constant


_bias = _constant(lambda form: form.bias)
_smallest_normal = _constant(lambda form: form.info.smallest_normal)
# Adding this rounds a small number to an integer, and leaves that plus the bias in the sum's lowest bits.
_rounder = _constant(lambda form: 1.5 * 2**form.fraction_bits + form.bias)


def _polynomial(series: Series) -> Any:
    @intrinsic
    def polynomial(typing: Any, x: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            form = _Format(x)
            *lower, highest = series.single if x.element == types.float32 else series.double
            total = form.float(highest)
            for coefficient in reversed(lower):
                product = builder.fmul(total, args[0], flags=("contract",))
                total = builder.fadd(product, form.float(coefficient), flags=("contract",))
            return total

        return x(x), emit

    return polynomial


_exp_series, _log_series, _erf_series = _polynomial(EXP), _polynomial(LOG), _polynomial(ERF)
_sine_series = _polynomial(SINE)


@intrinsic
def _low_bits_as_exponent(typing: Any, x: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        form = _Format(x)
        bits = builder.bitcast(args[0], form.integers)
        return builder.bitcast(builder.shl(bits, form.integer(form.fraction_bits)), form.floats)

    return x(x), emit


@intrinsic
def _split(typing: Any, x: Any) -> Any:
    """The m in [1, 2) and the e for which a positive, normal x is m * 2^e."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        form = _Format(x)

        def as_fraction_of(power: float, bits: Any) -> Any:
            return builder.bitcast(
                builder.or_(bits, builder.bitcast(form.float(power), form.integers)), form.floats
            )

        bits = builder.bitcast(args[0], form.integers)
        unit = 2**form.fraction_bits
        mantissa = as_fraction_of(1.0, builder.and_(bits, form.integer(unit - 1)))
        # AVX2 cannot convert 64-bit integers to floats, so the exponent goes into the bits of one.
        shifted = as_fraction_of(float(unit), builder.lshr(bits, form.integer(form.fraction_bits)))
        exponent = builder.fsub(shifted, form.float(float(unit + form.bias)))
        return context.make_tuple(builder, signature.return_type, (mantissa, exponent))

    return types.UniTuple(x, 2)(x), emit


@inlined
def exp(x: Any) -> Any:
    """Within 2 eps. Results under 0.71 of the smallest normal are 0, and over 0.71 of the largest, inf."""
    lowest = _bias(x) * -_LN2
    highest = _LN2 - lowest
    x = where(x < lowest, lowest, x)
    x = where(x > highest, highest, x)
    rounded = x * (1 / _LN2) + _rounder(x)
    n = rounded - _rounder(x)
    r = x - n * LN2_HIGH - n * LN2_LOW
    return (1.0 + (r + r * r * _exp_series(r))) * _low_bits_as_exponent(rounded)


@inlined
def log(x: Any) -> Any:
    """Within 2 eps. A subnormal counts as zero."""
    m, e = _split(x)
    is_high = m > _SQRT2
    m = where(is_high, m * 0.5, m)
    e = where(is_high, e + 1.0, e)
    s = (m - 1.0) / (m + 1.0)
    square = s * s
    result = e * LN2_HIGH + (s * 2.0 + (s * square * _log_series(square) + e * LN2_LOW))
    result = where(x < math.inf, result, x)
    result = where(x < _smallest_normal(x), -math.inf, result)
    return where(x < 0.0, math.nan, result)


@inlined
def erf(x: Any) -> Any:
    """With an absolute error within 2 eps, which near zero is a large relative one."""
    z = abs(x)
    z = where(z > ERF_LIMIT, ERF_LIMIT, z)
    w = z / (z + ERF_PIVOT)
    size = 1.0 - exp(0.0 - z * z) * (1.0 + w * _erf_series(w))
    return where(x < 0.0, 0.0 - size, size)


@inlined
def sin_cos_of_turns(x: Any) -> Any:
    """The sine and cosine of 2 pi x, for |x| below a million, with absolute errors within 2 eps."""
    t = x - (x + _rounder(x) - _rounder(x))
    rising = where(t > 0.25, 0.5 - t, where(t < -0.25, -0.5 - t, t))
    falling = 0.25 - abs(t)
    return rising * _sine_series(rising * rising), falling * _sine_series(falling * falling)
