"""A result that is wrong as TF32 would make it says so, and no other does."""

import ml_dtypes
import numpy as np
import pytest

import kernelwatch
from kernelwatch.model.errors import WrongResultError
from kernelwatch.worker.checks.deviation import Deviation
from kernelwatch.worker.checks.sampled import sampled
from kernelwatch.worker.checks.tf32 import IMITATED, ON_A_GPU, USUAL, hint_for
from kernelwatch.worker.checks.tolerances import Tolerance


def truncated(values):
    return (values.view(np.uint32) & 0xFFFFE000).view(values.dtype)


def rounded(values):
    return truncated((values.view(np.uint32) + 0x1000).view(values.dtype))


def factors(terms=256, draw="normal"):
    draw = getattr(np.random.default_rng(terms), draw)
    return draw(size=(48, terms)).astype("float32"), draw(size=(terms, 40)).astype("float32")


A, B = factors()
TRUE = A.astype(float) @ B
NOISE = np.random.default_rng(1).normal(size=TRUE.shape)
STRICT = Tolerance(1e-7)


def message(result, reference=TRUE, tolerance=STRICT, hint=USUAL):
    with pytest.raises(WrongResultError) as wrong:
        tolerance.judge(Deviation(result, reference, hint), "y")
    return str(wrong.value)


@pytest.mark.parametrize("narrow", [rounded, truncated])
@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize("terms", [1, 16, 256, 4096])
def test_products_of_any_length_and_sign_get_the_hint(narrow, draw, terms):
    a, b = factors(terms, draw)
    for hint in (USUAL, ON_A_GPU, IMITATED):
        assert "TF32" in message(narrow(a) @ narrow(b), a.astype(float) @ b, hint=hint)


def test_so_do_complex_masked_and_sampled_results_and_those_judged_by_element():
    product, complex_a = rounded(A) @ rounded(B), (A + 1j * A[::-1]).astype("complex64")
    assert "TF32" in message(rounded(complex_a) @ rounded(B), complex_a.astype(complex) @ B)
    assert "TF32" in message(np.maximum(product - 9, 0), np.maximum(TRUE - 9, 0))
    assert "TF32" in message(product, sampled(TRUE.shape, lambda rows, columns: TRUE[rows, columns]))
    assert "TF32" in message(product, tolerance=Tolerance(np.inf, 1e-5, 1e-6))


@pytest.mark.parametrize(
    "result",
    [
        A @ B,
        TRUE * (1 + 0.02 * NOISE),
        TRUE * (1 + 1e-6 * NOISE),
        TRUE * 1.0003,
        TRUE + 0.004,
        TRUE + 0.004 * NOISE * (np.arange(40) > 36),
        rounded(A) @ rounded(B) * (np.arange(40) > 0),
        np.where(np.arange(40) > 0, rounded(A) @ rounded(B), np.nan),
        A.astype(ml_dtypes.bfloat16).astype(float) @ B.astype(ml_dtypes.bfloat16).astype(float),
    ],
    ids=["float32", "larger", "smaller", "factor", "offset", "few", "also zeros", "also nan", "bfloat16"],
)
def test_other_mistakes_get_none(result):
    assert "TF32" not in message(result.astype("float32"))


@pytest.mark.parametrize("dtype", ["float64", "float16", "complex128"])
def test_other_dtypes_get_none(dtype):
    assert "TF32" not in message((rounded(A) @ rounded(B)).astype(dtype))


def test_the_switch_of_each_library_is_named():
    said = message(rounded(A) @ rounded(B))
    switches = (
        "input_precision TRITON_F32_DEFAULT cudnn.allow_tf32 matmul.allow_tf32 matmul_precision CUPY_TF32"
    )
    assert [each for each in switches.split() if each not in said] == []


def test_a_gpu_gets_it_for_a_chain_of_products_and_for_a_softmax():
    def softmax(scores):
        return (weights := np.exp(scores)) / weights.sum(-1, keepdims=True)

    result, true = A, A.astype(float)
    for weights in np.random.default_rng(2).normal(size=(6, 256, 256)).astype("float32") / 16:
        result, true = truncated(result) @ truncated(weights), true @ weights
    assert "TF32" in message(result, true, hint=ON_A_GPU)
    assert "TF32" in message(softmax(truncated(A / 2) @ truncated(B)), softmax(TRUE / 2), hint=ON_A_GPU)
    assert "TF32" not in message((TRUE * (1 + 0.05 * NOISE)).astype("float32"), hint=ON_A_GPU)


@pytest.mark.parametrize("formula", [lambda x: x / (1 + np.exp(-x)), np.tanh, np.exp, np.sin])
def test_a_mistake_in_a_formula_of_numpys_gets_none(formula):
    assert "TF32" not in message(formula(A * np.float32(1.0001)), formula(A.astype(float)), hint=IMITATED)


@pytest.mark.parametrize(
    ("hint", "arrays", "devices"),
    [
        (None, None, "cpu/numba cpu/numba-array cpu/c cpu/cxx opencl/tiled sycl/dpnp cuda/numba"),
        (IMITATED, None, "cpu/numpy"),
        (USUAL, "torch", "cpu/eager cpu/triton"),
        (USUAL, "jax", "cpu/jit"),
        (USUAL, None, "cpu/torch"),
        (ON_A_GPU, "torch", "cuda/triton"),
        (ON_A_GPU, None, "cuda/cupy cuda/tiled"),
    ],
)
def test_only_code_that_can_use_tf32_is_suspected(hint, arrays, devices):
    assert {hint_for(each, arrays) for each in devices.split()} == {hint}


def test_comparing_two_functions_gives_it_too():
    found = kernelwatch.compare(np.matmul, lambda a, b: rounded(a) @ rounded(b), (A, B), threshold=0.9)
    assert found.verdict == "wrong" and 'input_precision="ieee"' in found.reason
