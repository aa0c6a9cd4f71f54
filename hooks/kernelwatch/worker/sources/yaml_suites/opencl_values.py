"""The values of a kernel's arguments."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.suites.opencl.format import Argument

_LARGEST_RANDOM_SCALAR = 65534


def draw(argument: Argument, rng: np.random.Generator) -> NDArray[Any]:
    """The argument's values, as the file describes them. A scalar is an array of no dimensions."""
    dtype, shape, value = argument.element, argument.extents, argument.value
    if value.method == "constant":
        return np.array(np.broadcast_to(np.array(value.value, dtype), shape))
    if argument.type != "array" and dtype.kind in "iu":
        low, high = value.bounds or (0, _LARGEST_RANDOM_SCALAR)
        return np.array(rng.integers(int(low), int(high), dtype=dtype, endpoint=True))
    low, high = value.bounds or (0, 1)
    if dtype.kind in "iu" and isinstance(low, int) and isinstance(high, int) and low < high:
        return rng.integers(low, high, shape, dtype)
    values = np.array(rng.uniform(low, high, shape)).astype(dtype)
    if dtype.kind == "f" and low < high:  # rounding can reach the upper bound
        np.minimum(values, np.nextafter(dtype.type(high), dtype.type(low)), out=values)
    return values


def varied(argument: Argument, rng: np.random.Generator) -> NDArray[Any]:
    """The second check's values. Constants vary: with 0 and 1, a copy would pass for a sum or a product.

    In case it is an index, a constant keeps its sign and does not grow, and zero stays below one.
    """
    values = draw(argument, rng)
    if argument.value.method == "random" or values.dtype.kind not in "fc":
        return values
    share = rng.uniform(0.5, 0.99, values.shape)
    return np.array(np.where(values == 0, share, values * share), values.dtype)
