"""Option prices as array expressions, which Numba fuses into one parallel loop."""

import math
from functools import partial

import numpy as np
from numba import njit, vectorize

from kernelzoo.device import Array, Device, Launch


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    return partial(_black_scholes, *arrays, *scalars)


@vectorize
def _erf(x: Array) -> Array:
    return math.erf(x)


@njit(parallel=True, cache=True)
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
    half = np.float32(0.5)
    width = spread * np.sqrt(maturities)
    upper = (np.log(prices / strikes) + drift * maturities) / width
    discounted = strikes * np.exp(-rate * maturities)
    forward = prices - discounted
    call = half * (prices * _erf(upper) - discounted * _erf(upper - half * width) + forward)
    calls[:] = call
    puts[:] = call - forward
