"""One module a family. Each has `WORKLOADS`: small inputs with float64 references, by workload."""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType

USUAL_VARIANTS = ("cpu/numpy", "cpu/numba", "opencl/kernel", "cuda/cupy", "cuda/kernel")


@dataclass(frozen=True)
class Problem:
    inputs: dict
    expected: dict
    scalars: dict
    tolerance: float  # in eps of an output's largest value
    largest: dict = field(default_factory=dict)  # stands in for that value
    normalise: Callable = dict  # takes out what is arbitrary in the results, such as signs


@dataclass(frozen=True)
class Workload:
    module: ModuleType
    problem: Callable
    variants: tuple
    sizes: tuple  # awkward ones, smallest first
    # Given is_gpu and a dtype: small (size, patched constants) that reach every build of the C source.
    builds: Callable
