"""Every family's problems, and the check that all variants go through."""

import importlib
import pkgutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

import numpy as np

from tests.kernels import families

DTYPES = ("float32", "float64")
WORKLOADS = {
    name: workload
    for family in pkgutil.iter_modules(families.__path__)
    for name, workload in importlib.import_module(f"{families.__name__}.{family.name}").WORKLOADS.items()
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
        poison = {name: poisoned(like, self.dtype) for name, like in problem.expected.items()}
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
            compare(problem, {name: device.read(arrays[name]) for name in problem.expected}, self)


def poisoned(like, dtype):
    if like.dtype.kind == "i":
        return np.full(like.shape, -99, f"i{np.dtype(dtype).itemsize}")
    return np.full(like.shape, np.nan, dtype)


def compare(problem, results, case):
    for name, result in problem.normalise(results).items():
        expected = problem.expected[name]
        if expected.dtype.kind == "i" or not (expected.any() or name in problem.largest):
            np.testing.assert_array_equal(result, expected, f"{case}: {name}")
        else:
            unit = np.finfo(result.dtype).eps * problem.largest.get(name, np.abs(expected).max())
            error = np.abs(result - expected).max() / unit
            assert error <= problem.tolerance, f"{case}: {name} is off by {error:.3g} eps"


def build_cases(is_gpu):
    return [
        Case(name, size, dtype, patches)
        for name, workload in WORKLOADS.items()
        for dtype in DTYPES
        for size, patches in workload.builds(is_gpu, dtype)
    ]
