"""Option prices in plain loops. Numba's compilers for devices take the same function."""

import math

import numpy as np

from kernelzoo.applications.black_scholes import _array
from kernelzoo.device import Array, Device, Launch

_HALF = np.float32(0.5)  # compiled, a Python float would make float32 expressions float64


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    arguments = (*arrays, *scalars)

    def launch() -> None:
        for i in range(arrays[0].size):
            try:
                price_option(i, *arguments)
            except (ValueError, OverflowError):  # `math` raises where the other styles give NaN or infinity
                _array.bind(device, tuple(array[i : i + 1] for array in arrays), scalars)()

    return launch


def price_option(
    i: int,
    prices: Array,
    strikes: Array,
    maturities: Array,
    calls: Array,
    puts: Array,
    rate: float,
    drift: float,
    spread: float,
) -> None:
    price, strike, maturity = prices[i], strikes[i], maturities[i]
    width = spread * math.sqrt(maturity)
    upper = (math.log(price / strike) + drift * maturity) / width
    lower = upper - width * _HALF
    discounted = strike * math.exp(-rate * maturity)
    forward = price - discounted
    call = _HALF * (price * math.erf(upper) - discounted * math.erf(lower) + forward)
    calls[i] = call
    puts[i] = call - forward
