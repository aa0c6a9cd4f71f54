"""Each YAML file in this folder becomes benchmarks. docs/suites.md describes the two formats."""

from kernelwatch import load_suites

load_suites(__name__)
