"""Option prices for NumPy and CuPy."""

from kernelzoo.device import Array, Device, Launch


def bind(device: Device, arrays: tuple[Array, ...], scalars: tuple[float, ...]) -> Launch:
    if device.kind == "cuda":
        from cupyx.scipy.special import erf
    else:
        from scipy.special import erf
    xp = device.xp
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
