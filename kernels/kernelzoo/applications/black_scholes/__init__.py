"""European option prices, which are bound by exp, log and erf.

With N the normal distribution function and D = strike * exp(-rate * maturity):

    d+- = (ln(price / strike) + (rate +- volatility^2 / 2) maturity) / (volatility sqrt(maturity))
    call = price N(d+) - D N(d-)
    put = call - price + D
"""

from kernelzoo import _arguments
from kernelzoo.applications._shared import styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]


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
    """Return a launch that fills the vectors `call` and `put`. Each may be one of the inputs."""
    bind = styles.binder(__name__, variant, device, styles.EVERY)
    _arguments.check_leading("price", price, dimensions=1)
    _arguments.check_matching(price.shape, price.dtype, strike=strike, maturity=maturity, call=call, put=put)
    inputs = {"price": price, "strike": strike, "maturity": maturity}
    _arguments.check_outputs({"call": call, "put": put}, inputs, in_place=inputs)
    if not volatility > 0:
        raise ValueError(f"volatility is {volatility}; expected a positive number")
    # Every variant works with x = d / sqrt(2), which is what erf takes: N(d) = (1 + erf(x)) / 2.
    drift, spread = rate + volatility**2 / 2, volatility * 2**0.5
    scalars = tuple(map(price.dtype.type, (rate, drift, spread)))
    return bind((price, strike, maturity, call, put), scalars)
