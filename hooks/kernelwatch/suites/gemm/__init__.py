"""GEMM suites in AOCL-DLP's format, which docs/suites.md describes. Nothing here imports NumPy."""

from kernelwatch.suites.gemm.expansion import expand
from kernelwatch.suites.gemm.models import GemmFile
from kernelwatch.suites.gemm.spec import GemmSpec

__all__ = ["GemmFile", "GemmSpec", "expand"]
