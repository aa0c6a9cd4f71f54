"""Every workload's check, in every dtype, against kernels that are wrong on purpose."""

import math
import re

import ml_dtypes
import numpy as np
import pytest

from benchmarks.applications.neighbours import Gpairs
from benchmarks.linalg import Gemm
from kernelwatch.model.cases import Case
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.worker.sources.timing_classes.listing import find_cases
from kernelwatch.worker.suite_package import SuitePackage
from support.projects import ROOT
from support.trials import measure_here

SUITE = SuitePackage(ROOT / "benchmarks")
# Scaling these would not scale the result: a maturity is no amount of money, and scores go through a softmax.
UNSCALED = re.compile(r"maturity|query|key|[qk]_.*|proj_weights|weight|polar|azimuth|product|labels")
SMALLEST = {}
for found in find_cases(SUITE.modules()):
    # tests/kernels/gemm plants these faults in the GEMM suites, whose arrays are padded buffers of any type.
    if found.device == "cpu/numpy" and "gemm_suite" not in found.tags:
        SMALLEST.setdefault((found.benchmark, found.dtype), found)


def middle(array):
    return np.unravel_index(array.size // 2, array.shape)


def zeros(run, outputs, inputs, memory):
    run()
    outputs[-1].fill(0)


def one_nan(run, outputs, inputs, memory):
    run()
    outputs[-1][middle(outputs[-1])] = -99 if outputs[-1].dtype.kind == "i" else np.nan


def nothing_written(run, outputs, inputs, memory):
    pass


def last_element_unwritten(run, outputs, inputs, memory):
    before = outputs[0].flat[-1]
    run()
    outputs[0].flat[-1] = before


def input_returned(run, outputs, inputs, memory):
    run()
    outputs[0][...] = np.resize(inputs[0].real, outputs[0].shape)


def one_element_off(run, outputs, inputs, memory):
    run()
    if outputs[-1].dtype.kind == "i":
        outputs[-1][middle(outputs[-1])] += 1
        return
    share = max(1e-4, 2 * float(ml_dtypes.finfo(outputs[-1].dtype).eps))
    outputs[-1][middle(outputs[-1])] += share * np.abs(outputs[-1]).max()


def input_overwritten(run, outputs, inputs, memory):
    run()
    inputs[-1].reshape(-1)[-1:].view(np.uint8)[0] += 1  # the lowest bits


def result_remembered(run, outputs, inputs, memory):
    if not memory:
        run()
        memory += [output.copy() for output in outputs]
    for output, remembered in zip(outputs, memory, strict=True):
        output[...] = remembered


def no_fault(run, outputs, inputs, memory):
    run()


FAULTS = [
    zeros,
    one_nan,
    nothing_written,
    last_element_unwritten,
    input_returned,
    one_element_off,
    input_overwritten,
    result_remembered,
]


def status_with(fault, case, scale=1.0, **members):
    owner, memory = SUITE.class_of(case.benchmark), []

    def scaled_input(self, name, draw, dtype=None):
        factor = 1 if UNSCALED.fullmatch(name) else scale
        self.seen_inputs = [
            *getattr(self, "seen_inputs", []),
            owner.input(self, name, lambda rng: factor * draw(rng), dtype),
        ]
        return self.seen_inputs[-1]

    def faulty(self, *params):
        outputs = [
            array
            for name, array in self._operands.results.items()
            if name.startswith("grad_") == case.is_backward
        ]
        fault(lambda: getattr(owner, case.method)(self, *params), outputs, self.seen_inputs, memory)

    planted = type("Planted", (owner,), {case.method: faulty, "input": scaled_input, **members})
    return measure_here(planted, case).status


@pytest.mark.parametrize("scale", [1.0, 2.0**-40], ids=["ordinary", "tiny"])
@pytest.mark.parametrize("case", SMALLEST.values(), ids=lambda case: case.name)
def test_the_right_kernel_passes_and_each_wrong_one_fails(case, scale):
    if case.dtype == "float16":
        scale = max(scale, 2.0**-4)  # its range is narrow, and a weight's gradient goes with the square
    lengths = {"dbscan": {"eps": 0.6 * scale}, "gpairs": {"radii": Gpairs.radii * scale**0.5}}
    members = lengths.get(case.workload, {})
    assert status_with(no_fault, case, scale, **members) == "ok"
    assert [each.__name__ for each in FAULTS if status_with(each, case, scale, **members) != "wrong"] == []


def gemm_case(dtype, size):
    return Case("linalg.Gemm.time_gemm", 0, "gemm", "cpu/numpy", dtype, size, source=TIMING_CLASSES)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("line", [np.s_[0], np.s_[333], np.s_[:, 17], np.s_[:, -1]])
def test_a_sampled_reference_rejects_one_wrong_row_or_column(dtype, line):
    def one_line_off(run, outputs, inputs, memory):
        run()
        outputs[0][line] += 1e-2

    case = gemm_case(dtype, "700x900x64")
    assert status_with(no_fault, case, largest_whole_reference=0) == "ok"
    assert status_with(one_line_off, case, largest_whole_reference=0) == "wrong"


@pytest.mark.parametrize("whole_up_to", [0, math.inf], ids=["sampled", "whole"])
@pytest.mark.parametrize("depth", [size.split("x")[2] for size in Gemm.params[2]])
def test_a_float32_gemm_on_ten_mantissa_bits_fails(depth, whole_up_to):
    def ten_bits(run, outputs, inputs, memory):
        a, b = (((each.view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for each in inputs)
        np.matmul(a, b, out=outputs[0])

    case = gemm_case("float32", f"128x128x{depth}")
    assert status_with(ten_bits, case, largest_whole_reference=whole_up_to) == "wrong"
