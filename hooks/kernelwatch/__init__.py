"""Continuous benchmarking of CPU and GPU kernels. These names are the whole Python interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kernelwatch.accuracy.sampled import sampled
    from kernelwatch.benchmark.base import Benchmark
    from kernelwatch.benchmark.cost import Cost
    from kernelwatch.suites.classes import load_suites

__all__ = ["Benchmark", "Cost", "load_suites", "sampled"]

# Imported on first use: the plugin and workers for plain asv classes run without NumPy.
_HOMES = {
    "Benchmark": "benchmark.base",
    "Cost": "benchmark.cost",
    "sampled": "accuracy.sampled",
    "load_suites": "suites.classes",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
