"""Benchmarks from YAML files: OpenCL kernels in oclk's format, and GEMMs in AOCL-DLP's."""
