"""float16 and bfloat16, which Numba lacks. Their arrays reach it as integers of two different types."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, overload

BITS = {"float16": np.int16, "bfloat16": np.uint16}

_REBIAS = (127 - 15) << 23  # from float16's exponent to float32's
_INFINITY = 0x7F800000
_SMALLEST_NORMAL = 0x38800000  # of float16, as float32
_OVERFLOW = 0x47800000  # 65536


@intrinsic
def _as_bits(typing: Any, x: Any) -> Any:
    return types.uint32(types.float32), lambda _, builder, __, args: builder.bitcast(args[0], ir.IntType(32))


@intrinsic
def _as_float(typing: Any, bits: Any) -> Any:
    return types.float32(types.uint32), lambda _, builder, __, args: builder.bitcast(args[0], ir.FloatType())


def widened(stored: Any) -> Any:
    """An element in the working precision. For compiled code only."""


def narrowed(value: Any, array: Any) -> Any:
    """The nearest element that the array can hold; of two, the even one. For compiled code only."""


def _from_float16(stored: Any) -> Any:
    size = np.uint32(stored & 0x7FFF)
    bits = (size << 13) + (2 * _REBIAS if size >= 0x7C00 else _REBIAS)
    magnitude = _as_float(bits) if size >= 0x400 else np.float32(size) * np.float32(2.0**-24)
    return -magnitude if stored < 0 else magnitude


def _to_float16(value: Any, array: Any) -> Any:
    bits = _as_bits(value)
    size = np.uint32(bits & 0x7FFFFFFF)
    normal = np.uint32((size - _REBIAS + 0xFFF + (size >> 13 & 1)) >> 13)
    # Floats near a half are as far apart as float16's subnormals, so this addition does the rounding.
    subnormal = np.uint32(_as_bits(abs(value) + np.float32(0.5)) & 0x7FF)
    special = np.uint32(0x7E00 if size > _INFINITY else 0x7C00)
    result = subnormal if size < _SMALLEST_NORMAL else normal if size < _OVERFLOW else special
    return np.int16(result | bits >> 16 & 0x8000)


def _to_bfloat16(value: Any, array: Any) -> Any:
    bits = _as_bits(value)
    return np.uint16((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 if value == value else 0x7FC0)


@overload(widened, strict=False, jit_options={"forceinline": True})
def _widened(stored: Any) -> Any:
    choices = {types.int16: _from_float16, types.uint16: lambda stored: _as_float(np.uint32(stored) << 16)}
    return choices.get(stored, lambda stored: stored)


@overload(narrowed, strict=False, jit_options={"forceinline": True})
def _narrowed(value: Any, array: Any) -> Any:
    return {types.int16: _to_float16, types.uint16: _to_bfloat16}.get(array.dtype, lambda value, array: value)
