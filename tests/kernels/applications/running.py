import pytest

from tests.kernels.devices import open_or_skip
from tests.kernels.problems import WORKLOADS, Case, compare


def variants_of(workload, but=()):
    return pytest.mark.parametrize("name", [name for name in WORKLOADS[workload].variants if name not in but])


def prepared(workload, name, problem):
    """The launch, and a function that reads its results."""
    variant, device = open_or_skip(name)
    case = Case(workload, name, next(iter(problem.inputs.values())).dtype.name)
    arrays = case.arrays(device, problem)
    launch = case.prepare(variant, device, arrays | problem.scalars)
    return launch, lambda: {output: device.read(arrays[output]) for output in problem.expected}


def solve(workload, name, problem):
    """The variant's results, which must match the problem's reference."""
    launch, read = prepared(workload, name, problem)
    launch()
    compare(problem, read(), workload)
    return read()
