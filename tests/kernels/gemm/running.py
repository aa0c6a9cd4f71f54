"""Entries as a file would hold them, expanded and measured as the engine does."""

from pathlib import Path

import pytest

from benchmarks.gemm_suite import GemmCase
from kernelwatch.model.cases import Case
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.suites.gemm.expansion import expand
from kernelwatch.suites.gemm.models import GemmFile
from support.trials import measure_here

SHARED = Path(__file__).parents[4] / "shared/data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="AOCL-DLP's files are not in ../shared/data")


def entry(types="f32 f32 f32 f32", *operations, **keys):
    """`types` are those of A, B, the accumulator and C. An operation is a type, or a type and parameters."""
    named = dict(zip(("a_type", "b_type", "acc_type", "c_type"), types.split(), strict=True))
    usual = {"storage_format": "row-major", "m": 7, "n": 70, "k": 37, "alpha": 1, "beta": 0}
    if operations:
        listed = [(each, {}) if isinstance(each, str) else each for each in operations]
        usual["post_operations"] = {
            "operations": [{"type": kind, "params": params} for kind, params in listed]
        }
    return named | usual | keys


def cases_of(*entries, key="gemm_tests", warnings=None):
    warnings = [] if warnings is None else warnings
    file = GemmFile.model_validate({key: list(entries)})
    return list(expand(file, lambda location, text: warnings.append((location, text))))


def outcome_of(case, device="cpu/numpy", **members):
    owner = type("Generated", (GemmCase,), {"specs": {case.size: case.spec}, **members})
    listed = Case(
        "suites.Generated.time_forward",
        0,
        case.workload,
        device,
        case.dtype,
        case.size,
        source=TIMING_CLASSES,
    )
    return measure_here(owner, listed)
