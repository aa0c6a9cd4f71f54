"""Option prices for numba-dpex, in its three styles."""

from functools import partial
from typing import Any

import dpnp
import numpy as np
from numba_dpex import device_func, dpjit, kernel, prange

from kernelzoo.applications._shared.dpex_launch import launcher, loop_body
from kernelzoo.applications.black_scholes._python import price_option
from kernelzoo.device import Array, Device, Launch

# By default a division by zero, as for an expired option, would silently end the work item.
_in_loop, _in_kernel = loop_body(price_option), device_func(price_option, error_model="numpy")
_HALF = np.float32(0.5)


def bind_array(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    *inputs, calls, puts = arrays

    def launch() -> None:
        calls[...], puts[...] = _as_arrays(*inputs, *scalars)

    return launch


def bind_prange(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    return partial(_as_loop, *arrays, *scalars)


def bind_kernel(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    return launcher(_as_kernel, arrays[0].shape, *arrays, *scalars)


@dpjit(error_model="numpy")
def _as_arrays(
    prices: Array, strikes: Array, maturities: Array, rate: float, drift: float, spread: float
) -> tuple[Array, Array]:
    width = spread * dpnp.sqrt(maturities)
    upper = (dpnp.log(prices / strikes) + drift * maturities) / width
    discounted = strikes * dpnp.exp(-rate * maturities)
    forward = prices - discounted
    call = _HALF * (prices * dpnp.erf(upper) - discounted * dpnp.erf(upper - _HALF * width) + forward)
    return call, call - forward


@dpjit(error_model="numpy")
def _as_loop(
    prices: Array,
    strikes: Array,
    maturities: Array,
    calls: Array,
    puts: Array,
    rate: float,
    drift: float,
    spread: float,
) -> None:
    for i in prange(prices.size):
        _in_loop(i, prices, strikes, maturities, calls, puts, rate, drift, spread)


@kernel
def _as_kernel(
    item: Any,
    prices: Array,
    strikes: Array,
    maturities: Array,
    calls: Array,
    puts: Array,
    rate: float,
    drift: float,
    spread: float,
) -> None:
    _in_kernel(item.get_id(0), prices, strikes, maturities, calls, puts, rate, drift, spread)
