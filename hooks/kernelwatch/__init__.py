"""Continuous benchmarking of CPU and GPU kernels.

The Python interface is these names, and the modules `devices`, `experiments`, `extending` and `gemm`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelwatch.function_timing.timing import compare, measure
    from kernelwatch.model.errors import BadInputError, WrongResultError
    from kernelwatch.model.measurements import Cost
    from kernelwatch.worker.base_class.benchmark import Benchmark
    from kernelwatch.worker.checks.sampled import sampled
    from kernelwatch.worker.sources.yaml_suites.loading import load_suites

__all__ = [
    "BadInputError",
    "Benchmark",
    "Cost",
    "WrongResultError",
    "compare",
    "load_suites",
    "measure",
    "sampled",
]

# Imported on first use: the plugin and workers for plain asv classes run without NumPy.
_MODULES = {
    "BadInputError": "model.errors",
    "Benchmark": "worker.base_class.benchmark",
    "Cost": "model.measurements",
    "WrongResultError": "model.errors",
    "compare": "function_timing.timing",
    "measure": "function_timing.timing",
    "sampled": "worker.checks.sampled",
    "load_suites": "worker.sources.yaml_suites.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    """So that `help` and completion see the names that have not been imported yet."""
    return sorted({*globals(), *__all__})
