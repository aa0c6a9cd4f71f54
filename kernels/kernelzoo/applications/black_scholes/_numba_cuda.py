"""Option prices for `@cuda.jit`: one option a thread."""

from numba import cuda

from kernelzoo.applications._shared.cuda_launch import device_function, launcher
from kernelzoo.applications.black_scholes._python import price_option
from kernelzoo.device import Array, Device, Launch

_price_option = device_function(price_option)


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    return launcher(_black_scholes, arrays[0].size, *arrays, *scalars)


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
        _price_option(i, prices, strikes, maturities, calls, puts, rate, drift, spread)
