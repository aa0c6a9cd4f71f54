"""A result that is wrong as TF32 would make it says so, and no other does."""

import ml_dtypes
import numpy as np
import pytest

import kernelwatch
from kernelwatch.model.errors import WrongResultError
from kernelwatch.worker.checks.deviation import Deviation
from kernelwatch.worker.checks.sampled import sampled
from kernelwatch.worker.checks.tolerances import Tolerance
from kernelwatch.worker.checks.unchecked import changed_output, keep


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


def message(result, reference=TRUE, tolerance=STRICT):
    with pytest.raises(WrongResultError) as wrong:
        tolerance.judge(Deviation(result, reference), "y")
    return str(wrong.value)


@pytest.mark.parametrize("narrow", [rounded, truncated])
@pytest.mark.parametrize("draw", ["normal", "uniform"])
@pytest.mark.parametrize("terms", [1, 16, 256, 4096])
def test_products_of_any_length_and_sign_get_the_hint(narrow, draw, terms):
    a, b = factors(terms, draw)
    assert "TF32" in message(narrow(a) @ narrow(b), a.astype(float) @ b)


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


def test_an_output_without_a_reference_gets_it_when_it_differs_from_bases():
    def change(after):
        return changed_output({"y": keep(A @ B, 1e-5, True)}, {"y": keep(after, 1e-5, True)})

    assert "TF32" in change(rounded(A) @ rounded(B))
    assert "TF32" not in change(A @ B * np.float32(1.0003))


def test_comparing_two_functions_gives_it_too():
    found = kernelwatch.compare(np.matmul, lambda a, b: rounded(a) @ rounded(b), (A, B), threshold=0.9)
    assert found.verdict == "wrong" and 'input_precision="ieee"' in found.reason
