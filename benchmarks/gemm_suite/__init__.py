"""The timing class behind every case of a GEMM suite. `benchmarks.suites` makes its subclasses."""

from .timing_class import GemmCase

__all__ = ["GemmCase"]
