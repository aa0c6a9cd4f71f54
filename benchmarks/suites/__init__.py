"""Each YAML file in this folder becomes benchmarks. docs/suites.md describes the two formats."""

from kernelwatch import load_suites

from ..gemm_suite import GemmCase

load_suites(__name__, gemm=GemmCase)
