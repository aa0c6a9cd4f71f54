"""European option prices, which are bound by exp, log and erf.

With N the normal distribution function and D = strike * exp(-rate * maturity):

    d+- = (ln(price / strike) + (rate +- volatility^2 / 2) maturity) / (volatility sqrt(maturity))
    call = price N(d+) - D N(d-)
    put = call - price + D
"""

from kernelzoo import _arguments
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]

_VARIANTS = (*_arguments.USUAL_VARIANTS, "cuda/numba")


def prepare(
    variant: str,
    device: Device,
    price: Array,
    strike: Array,
    maturity: Array,
    call: Array,
    put: Array,
    rate: float,
    volatility: float,
) -> Launch:
    """Return a launch that fills the vectors `call` and `put`, which overlap no other argument."""
    _arguments.check_variant("black_scholes", variant, device, _VARIANTS)
    _arguments.check_leading("price", price, dimensions=1)
    _arguments.check_matching(price.shape, price.dtype, strike=strike, maturity=maturity, call=call, put=put)
    if not volatility > 0:
        raise ValueError(f"volatility is {volatility}; expected a positive number")
    if variant == "numba" and device.kind == "cuda":
        from kernelzoo.applications.black_scholes._numba_cuda import bind
    elif variant == "numba":
        from kernelzoo.applications.black_scholes._numba import bind
    elif variant == "kernel":
        from kernelzoo.applications.black_scholes._kernel import bind
    else:
        from kernelzoo.applications.black_scholes._array import bind
    # Every variant works with x = d / sqrt(2), which is what erf takes: N(d) = (1 + erf(x)) / 2.
    drift, spread = rate + volatility**2 / 2, volatility * 2**0.5
    scalars = tuple(map(price.dtype.type, (rate, drift, spread)))
    return bind(device, (price, strike, maturity, call, put), scalars)
