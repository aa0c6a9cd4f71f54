"""Option prices in the array style."""

from importlib import import_module

from kernelzoo.applications._shared.blocks import row_blocks
from kernelzoo.device import Array, Device, Launch

_SPECIAL_FUNCTIONS = {"cpu": "scipy.special", "cuda": "cupyx.scipy.special", "sycl": "dpnp.scipy.special"}


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    xp, erf = device.xp, import_module(_SPECIAL_FUNCTIONS[device.kind]).erf
    rate, drift, spread = scalars
    blocks = [[array[rows] for array in arrays] for rows in row_blocks(device, arrays[0], 8)]

    def launch() -> None:
        for price, strike, maturity, call, put in blocks:
            width = spread * xp.sqrt(maturity)
            upper = (xp.log(price / strike) + drift * maturity) / width
            lower = upper - 0.5 * width
            discounted = strike * xp.exp(-rate * maturity)
            forward = price - discounted
            xp.multiply(0.5, price * erf(upper) - discounted * erf(lower) + forward, out=call)
            xp.subtract(call, forward, out=put)

    return launch
