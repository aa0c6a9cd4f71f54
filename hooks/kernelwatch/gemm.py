"""The description of a case in a GEMM suite, for the timing class that `load_suites` gets as `gemm`."""

from kernelwatch.suites.gemm.spec import DTYPES, Fill, GemmSpec, Operand, Operation, StoredMatrix

__all__ = ["DTYPES", "Fill", "GemmSpec", "Operand", "Operation", "StoredMatrix"]
