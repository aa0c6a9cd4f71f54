"""The general product for Numba. It compiles once for float32 arithmetic and once for float64.

Shapes, formats and steps reach the compiled code as records, which `binding` fills in.
"""

from kernelzoo.linalg.gemm_ex._numba.binding import bind

__all__ = ["bind"]
