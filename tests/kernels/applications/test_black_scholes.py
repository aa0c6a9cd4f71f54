import numpy as np
import pytest

from kernelzoo.applications import black_scholes
from tests.kernels.devices import open_or_skip
from tests.kernels.families.applications import black_scholes_problem, option_prices
from tests.kernels.problems import DTYPES, WORKLOADS

pytestmark = pytest.mark.parametrize("name", WORKLOADS["black_scholes"].variants)


def prices(name, inputs, rate, volatility):
    variant, device = open_or_skip(name)
    inputs = list(inputs)
    outputs = {output: device.upload(np.full_like(inputs[0], np.nan)) for output in ("call", "put")}
    arrays = (*map(device.upload, inputs), *outputs.values())
    black_scholes.prepare(variant, device, *arrays, rate, volatility)()
    device.sync()
    return {output: device.read(array) for output, array in outputs.items()}


def test_sums_match_dpbench(name):
    problem = black_scholes_problem(np.random.RandomState(777777), 2**19, "float64")
    result = prices(name, problem.inputs.values(), **problem.scalars)
    assert result["call"].sum() == pytest.approx(4758767.885, abs=5e-4)
    assert result["put"].sum() == pytest.approx(2583028.863, abs=5e-4)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("rate", "volatility"), [(0.1, 0.2), (-0.01, 0.001), (0.0, 5.0), (2.0, 0.8)])
def test_far_outside_the_usual_ranges(name, dtype, rate, volatility):
    random = np.random.default_rng(0)
    price, strike = (10 ** random.uniform(-6, 9, (2, 20_000))).astype(dtype)
    strike[::2] = price[::2] * random.uniform(0.5, 2, 10_000)
    maturity = (10 ** random.uniform(-8, 2, 20_000)).astype(dtype)
    result = prices(name, (price, strike, maturity), rate, volatility)
    unit = np.finfo(dtype).eps * np.maximum(price, strike * np.exp(-rate * maturity))
    for output, expected in option_prices(price, strike, maturity, rate, volatility).items():
        assert (np.abs(result[output] - expected) / unit).max() <= 8


@pytest.mark.filterwarnings("ignore:divide by zero")
@pytest.mark.parametrize("dtype", DTYPES)
def test_an_expired_option_is_worth_its_payoff_and_nan_stays_in_its_place(name, dtype):
    inputs = np.array([[30, 20, np.nan, 0], [20, 30, 20, 20], [0, 0, 1, 0]], dtype)
    result = prices(name, inputs, 0.1, 0.2)
    np.testing.assert_array_equal(result["call"], [10, 0, np.nan, 0])
    np.testing.assert_array_equal(result["put"], [0, 10, np.nan, 20])
