"""Option prices for Numba, on explicit vectors, since `math.exp` and its like stop vectorisation."""

import math
from functools import partial

from numba import njit, prange

from kernelzoo._simd import lanes, load_part, store_part
from kernelzoo._vector_math import erf, exp, log
from kernelzoo.device import Array, Device, Launch

# The polynomials are long chains of dependent operations. Several side by side keep the processor busy.
_REGISTERS = 2


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    return partial(_black_scholes, *arrays, *scalars)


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
    step = lanes(prices, _REGISTERS)
    for block in prange((prices.size + step - 1) // step):
        start = block * step
        count = prices.size - start
        price = load_part(prices, start, count, _REGISTERS)
        strike = load_part(strikes, start, count, _REGISTERS)
        maturity = load_part(maturities, start, count, _REGISTERS)
        width = spread * math.sqrt(maturity)
        upper = (log(price / strike) + drift * maturity) / width
        lower = upper - 0.5 * width
        discounted = strike * exp(-rate * maturity)
        forward = price - discounted
        call = 0.5 * (price * erf(upper) - discounted * erf(lower) + forward)
        store_part(calls, start, count, call)
        store_part(puts, start, count, call - forward)
