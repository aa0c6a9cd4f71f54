"""Base classes for a timing class that needs more than `kernelwatch.Benchmark` offers."""

from kernelwatch.worker.base_class.judged import JudgedBenchmark
from kernelwatch.worker.base_class.stepped import SteppedBenchmark

__all__ = ["JudgedBenchmark", "SteppedBenchmark"]
