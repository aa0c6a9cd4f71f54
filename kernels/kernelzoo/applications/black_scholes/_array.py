"""Option prices in the array style."""

from importlib import import_module

from kernelzoo.device import Array, Device, Launch

_SPECIAL_FUNCTIONS = {"cpu": "scipy.special", "cuda": "cupyx.scipy.special", "sycl": "dpnp.scipy.special"}


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    xp, erf = device.xp, import_module(_SPECIAL_FUNCTIONS[device.kind]).erf
    price, strike, maturity, call, put = arrays
    rate, drift, spread = scalars

    def launch() -> None:
        width = spread * xp.sqrt(maturity)
        upper = (xp.log(price / strike) + drift * maturity) / width
        lower = upper - 0.5 * width
        discounted = strike * xp.exp(-rate * maturity)
        forward = price - discounted
        xp.multiply(0.5, price * erf(upper) - discounted * erf(lower) + forward, out=call)
        xp.subtract(call, forward, out=put)

    return launch
