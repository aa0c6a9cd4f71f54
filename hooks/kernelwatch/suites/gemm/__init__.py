"""GEMM suites in AOCL-DLP's format, which docs/suites.md describes. Nothing here imports NumPy."""
