"""Option prices for `@cuda.jit`: one option a thread."""

import math
from functools import partial

import numpy as np
from numba import cuda

from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch

_THREADS = 256
_HALF = np.float32(0.5)  # a Python float would make float32 expressions float64


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    # Given CuPy's arrays, Numba would wrap them, and wait for their stream, on every launch.
    wrapped = [cuda.as_cuda_array(array, sync=False) for array in arrays]
    return partial(_black_scholes[ceil_div(arrays[0].size, _THREADS), _THREADS], *wrapped, *scalars)


@cuda.jit(cache=True)
def _black_scholes(
    prices: Array,
    strikes: Array,
    maturities: Array,
    calls: Array,
    puts: Array,
    rate: float,
    drift: float,
    spread: float,
) -> None:
    i = cuda.grid(1)
    if i < prices.size:
        price, strike, maturity = prices[i], strikes[i], maturities[i]
        width = spread * math.sqrt(maturity)
        upper = (math.log(price / strike) + drift * maturity) / width
        lower = upper - _HALF * width
        discounted = strike * math.exp(-rate * maturity)
        forward = price - discounted
        call = _HALF * (price * math.erf(upper) - discounted * math.erf(lower) + forward)
        calls[i] = call
        puts[i] = call - forward
