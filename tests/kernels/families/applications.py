import numpy as np
from scipy.special import ndtr

from kernelzoo.applications import black_scholes
from tests.kernels.families import USUAL_VARIANTS, Problem, Workload

RATE, VOLATILITY = 0.1, 0.2


def option_prices(price, strike, maturity, rate=RATE, volatility=VOLATILITY):
    price, strike, maturity = (np.asarray(values, float) for values in (price, strike, maturity))
    width = volatility * np.sqrt(maturity)
    upper = (np.log(price / strike) + (rate + volatility**2 / 2) * maturity) / width
    lower = upper - width  # so that the two share their rounding error, which then cancels in the price
    discounted = strike * np.exp(-rate * maturity)
    call = price * ndtr(upper) - discounted * ndtr(lower)
    return {"call": call, "put": call - price + discounted}


def black_scholes_problem(random, size, dtype):
    ranges = {"price": (10, 50), "strike": (10, 50), "maturity": (1, 2)}
    inputs = {name: random.uniform(*bounds, size).astype(dtype) for name, bounds in ranges.items()}
    # A handful of options may all be nearly worthless, so the scale is the largest price in the ranges.
    largest = {"call": option_prices(50, 10, 2)["call"], "put": option_prices(10, 50, 1)["put"]}
    scalars = {"rate": RATE, "volatility": VOLATILITY}
    return Problem(inputs, option_prices(**inputs), scalars, tolerance=8, largest=largest)


WORKLOADS = {
    "black_scholes": Workload(
        black_scholes,
        black_scholes_problem,
        (*USUAL_VARIANTS, "cuda/numba"),
        (1, 15, 32, 1031, 200_003),
        lambda is_gpu, dtype: [(1031, {})],
    ),
}
