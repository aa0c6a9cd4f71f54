"""Our exp, log, erf, sine and cosine, in Numba and in C, against NumPy's and SciPy's."""

import numpy as np
import pytest
import scipy.special
from numba import njit

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo._simd import lanes, load_part, store_part
from kernelzoo._vector_math import erf, exp, log, sin_cos_of_turns
from tests.kernels.devices import open_or_skip, posing
from tests.kernels.problems import DTYPES

pytestmark = pytest.mark.parametrize("dtype", DTYPES)

SAMPLES = 400_000
SOURCE = """
KERNEL(1) apply(const GLOBAL real *x, GLOBAL real *results, int64 size) {
    const int64 i = GROUP_ID * LANES;
    const realv values = load_part(x + i, size - i);
    store_part(results + i, size - i, vector_exp(values));
    store_part(results + size + i, size - i, vector_log(values));
    store_part(results + 2 * size + i, size - i, vector_erf(values));
    store_part(results + 3 * size + i, size - i, vector_sin_of_turns(values));
    store_part(results + 4 * size + i, size - i, vector_cos_of_turns(values));
}
"""


@njit
def apply(x, results):
    for i in range(0, x.size, lanes(x, 1)):
        values = load_part(x, i, x.size - i, 1)
        store_part(results, i, x.size - i, exp(values))
        store_part(results, x.size + i, x.size - i, log(values))
        store_part(results, 2 * x.size + i, x.size - i, erf(values))
        for row, wave in enumerate(sin_cos_of_turns(values)):
            store_part(results, (3 + row) * x.size + i, x.size - i, wave)


def in_numba(x):
    results = np.empty((5, x.size), x.dtype)
    apply(x, results)
    return results


def in_c(x):
    device = posing(open_or_skip("opencl/kernel")[1], is_gpu=False)
    program = _program.build(device, x.dtype, _program.vector_math(x.dtype) + SOURCE)
    results = device.empty((5, x.size), x.dtype)
    groups = ceil_div(x.size, _program.lanes(device, x.dtype))
    device.launcher(program, "apply", (groups,), (1,), (device.upload(x), results, np.int64(x.size)))()
    return device.read(results)


@pytest.fixture(params=[in_numba, in_c])
def evaluate(request, dtype):
    return lambda name, x: request.param(np.asarray(x, dtype))[
        ("exp", "log", "erf", "sin", "cos").index(name)
    ]


def uniform(*ranges):
    random = np.random.default_rng(0)
    return np.concatenate([random.uniform(low, high, SAMPLES) for low, high in ranges])


def test_exp_is_within_2_eps(evaluate, dtype):
    info = np.finfo(dtype)
    x = uniform((-1, 1), (np.log(info.smallest_normal), np.log(0.7 * info.max))).astype(dtype)
    assert np.abs(evaluate("exp", x) / np.exp(x.astype(np.longdouble)) - 1).max() <= 2 * info.eps


def test_log_is_within_2_eps(evaluate, dtype):
    info = np.finfo(dtype)
    x = np.exp2(uniform((-1e-3, 1e-3), (-2, 2), (info.minexp, info.maxexp - 1e-3))).astype(dtype)
    expected = np.log(x.astype(np.longdouble))
    assert (np.abs(evaluate("log", x) - expected) <= 2 * info.eps * np.abs(expected)).all()


def test_erf_is_within_2_eps_of_one(evaluate, dtype):
    x = uniform((-1, 1), (-8, 8)).astype(dtype)
    result = evaluate("erf", x)
    assert np.abs(result - scipy.special.erf(x.astype(float))).max() <= 2 * np.finfo(dtype).eps
    assert np.abs(result).max() == 1


@pytest.mark.parametrize("name", ["sin", "cos"])
def test_sine_and_cosine_of_turns_are_within_2_eps_of_one(evaluate, dtype, name):
    x = uniform((0, 1), (-1e6, 1e6)).astype(dtype)
    angle = (x - np.round(x)).astype(np.longdouble) * 8 * np.arctan(np.longdouble(1))
    assert np.abs(evaluate(name, x) - getattr(np, name)(angle)).max() <= 2 * np.finfo(dtype).eps


def test_special_values(evaluate, dtype):
    inf, nan, huge = np.inf, np.nan, np.finfo(dtype).max
    x = [0, -inf, inf, nan, -huge, huge, -800, 800]
    np.testing.assert_array_equal(evaluate("exp", x), [1, 0, inf, nan, 0, inf, 0, inf])
    np.testing.assert_array_equal(evaluate("erf", x), [0, -1, 1, nan, -1, 1, -1, 1])
    x = [1, 0, -0.0, inf, -1, -inf, nan]
    np.testing.assert_array_equal(evaluate("log", x), [0, -inf, -inf, inf, nan, nan, nan])
