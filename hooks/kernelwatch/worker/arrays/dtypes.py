"""NumPy's dtypes, and those of ml_dtypes. Only a suite that uses one of the latter needs it installed."""

import re
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernelwatch.model.errors import Skip

_OF_ML_DTYPES = re.compile(r"bfloat16|float[468]_\w+|u?int[24]")
_NAN_BYTE = 0xFF  # a NaN in every floating-point format of 16 bits or more
INTEGER_POISON_BYTE = 0xA5  # not 0xFF, since -1 is a common label


def dtype_named(name: DTypeLike) -> np.dtype[Any]:
    if isinstance(name, str) and _OF_ML_DTYPES.fullmatch(name):
        if not find_spec("ml_dtypes"):
            raise Skip("ml_dtypes is not installed: `pip install ml_dtypes`")
        import_module("ml_dtypes")  # importing it registers its dtype names with NumPy
    return np.dtype(name)


def is_of_ml_dtypes(dtype: np.dtype[Any]) -> bool:
    return bool(_OF_ML_DTYPES.fullmatch(dtype.name))


def limits_of(dtype: np.dtype[Any]) -> Any:
    return (import_module("ml_dtypes") if is_of_ml_dtypes(dtype) else np).finfo(dtype)


def epsilon_of(dtype: np.dtype[Any]) -> float:
    return float(limits_of(dtype).eps)


def is_exact(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu" or (dtype.kind == "V" and dtype.name.startswith(("int", "uint")))


def poison_byte(dtype: np.dtype[Any]) -> int:
    """The byte that fills an output before a call, so that unwritten elements can be detected."""
    if is_exact(dtype):
        return INTEGER_POISON_BYTE
    return np.array(np.nan).astype(dtype).tobytes()[0] if dtype.itemsize == 1 else _NAN_BYTE


def in_double(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64, copy=False)


def largest_in(values: NDArray[Any]) -> float:
    """The largest magnitude among the finite values, or 0."""
    return float(np.abs(in_double(values[np.isfinite(values)])).max(initial=0))


def same_bits(first: NDArray[Any], second: NDArray[Any]) -> bool:
    if first.nbytes != second.nbytes:  # a returned output may change its shape or dtype
        return False
    word = next(f"u{width}" for width in (8, 4, 2, 1) if first.nbytes % width == 0)
    first, second = (np.ravel(each).view(np.uint8).view(word) for each in (first, second))
    return np.array_equal(first, second)
