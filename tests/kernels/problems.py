"""Inputs and float64 references for every workload, and the check that all variants go through."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from types import ModuleType
from unittest import mock

import numpy as np
from scipy.special import ndtr

from kernelzoo.applications import black_scholes
from kernelzoo.linalg import gemm, triad
from kernelzoo.linalg.gemm._kernel import TILINGS

DTYPES = ("float32", "float64")
USUAL_VARIANTS = ("cpu/numpy", "cpu/numba", "opencl/kernel", "cuda/cupy", "cuda/kernel")
RATE, VOLATILITY = 0.1, 0.2


@dataclass(frozen=True)
class Problem:
    inputs: dict
    expected: dict
    scalars: dict
    tolerance: float  # in eps of an output's largest value
    largest: dict = field(default_factory=dict)  # stands in for that value


def triad_problem(random, size, dtype):
    b, c = random.uniform(1, 2, (2, size)).astype(dtype)
    return Problem({"b": b, "c": c}, {"a": b + 0.3 * c.astype(float)}, {"scalar": 0.3}, tolerance=2)


def gemm_problem(random, size, dtype):
    m, n, k = size
    # With a mean of zero, the few sums of a tiny product could all cancel.
    a, b = (random.uniform(-0.5, 1, shape).astype(dtype) for shape in ((m, k), (k, n)))
    return Problem({"a": a, "b": b}, {"c": a.astype(float) @ b}, {}, tolerance=2 * k**0.5)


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


@dataclass(frozen=True)
class Workload:
    module: ModuleType
    problem: Callable
    variants: tuple
    sizes: tuple  # awkward ones, smallest first
    # Given is_gpu and a dtype: small (size, patched constants) that reach every build of the C source.
    builds: Callable


def triad_builds(is_gpu, dtype):
    yield 4099, {}
    if not is_gpu:
        yield 4099, {"kernelzoo.linalg.triad._kernel.CACHE_BYTES": 0}


def gemm_builds(is_gpu, dtype):
    if not is_gpu:
        yield (13, 35, 259), {}
        return
    itemsize = np.dtype(dtype).itemsize
    for tiling in TILINGS[itemsize]:
        only = {"kernelzoo.linalg.gemm._kernel.TILINGS": {itemsize: (tiling,)}}
        yield (tiling.rows - 1, 5, 2 * tiling.depth + 1), only
        yield (3, tiling.columns + 4, tiling.depth + 4), only  # rows of whole 16-byte chunks


WORKLOADS = {
    "triad": Workload(triad, triad_problem, USUAL_VARIANTS, (1, 15, 16, 4097, 3_000_001), triad_builds),
    "gemm": Workload(
        gemm,
        gemm_problem,
        USUAL_VARIANTS,
        ((1, 1, 1), (1, 70, 3), (67, 1, 5), (7, 17, 257), (132, 260, 36), (601, 555, 515), (4201, 19, 2)),
        gemm_builds,
    ),
    "black_scholes": Workload(
        black_scholes,
        black_scholes_problem,
        (*USUAL_VARIANTS, "cuda/numba"),
        (1, 15, 32, 1031, 200_003),
        lambda is_gpu, dtype: [(1031, {})],
    ),
}


@dataclass(frozen=True)
class Case:
    workload: str
    size: object
    dtype: str
    patches: dict = field(default_factory=dict)

    def __str__(self):
        return f"{self.workload}-{self.size}-{self.dtype}" + "-patched" * bool(self.patches)

    def problem(self, seed=0):
        return WORKLOADS[self.workload].problem(np.random.default_rng(seed), self.size, self.dtype)

    def arrays(self, device, problem):
        """The problem's inputs and poisoned outputs, on the device."""
        poison = {name: np.full(like.shape, np.nan, self.dtype) for name, like in problem.expected.items()}
        return {name: device.upload(host) for name, host in (problem.inputs | poison).items()}

    def prepare(self, variant, device, arguments):
        with ExitStack() as stack:
            for name, value in self.patches.items():
                stack.enter_context(mock.patch(name, value))
            return WORKLOADS[self.workload].module.prepare(variant, device, **arguments)

    def check(self, variant, device, launches=2):
        """Launch on one input after another, each written over the last, and compare with the reference."""
        first = self.problem()
        arrays = self.arrays(device, first)
        launch = self.prepare(variant, device, arrays | first.scalars)
        for problem in map(self.problem, range(launches)):
            for name, host in problem.inputs.items():
                device.write(arrays[name], host)
            launch()
            device.sync()
            for name, host in problem.inputs.items():
                assert np.array_equal(device.read(arrays[name]), host), f"{self}: {name} changed"
            for name, expected in problem.expected.items():
                unit = np.finfo(self.dtype).eps * problem.largest.get(name, np.abs(expected).max())
                error = np.abs(device.read(arrays[name]) - expected).max() / unit
                assert error <= problem.tolerance, f"{self}: {name} is off by {error:.3g} eps"


def build_cases(is_gpu):
    return [
        Case(name, size, dtype, patches)
        for name, workload in WORKLOADS.items()
        for dtype in DTYPES
        for size, patches in workload.builds(is_gpu, dtype)
    ]
