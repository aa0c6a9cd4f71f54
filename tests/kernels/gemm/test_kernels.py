"""What the suite's check cannot see: exact roundings, when a tag copies, and compilation."""

import ml_dtypes
import numpy as np
import pytest

from kernelzoo.linalg.gemm_ex import Operation, Product, prepare
from tests.kernels.devices import open_or_skip
from tests.kernels.gemm.running import cases_of, entry, outcome_of

CPU = ["cpu/numpy", "cpu/numba"]
HERE = [*CPU, "opencl/kernel", "cuda/kernel", "cuda/cupy"]


def multiply(name, a, b, c_dtype, operations=(), **keys):
    variant, device = open_or_skip(name)
    n = b.size * (2 if keys.get("four_bit_b") else 1) // a.size
    c = device.empty(n, c_dtype)
    prepare(
        variant, device, device.upload(a), device.upload(b), c, Product(1, n, a.size, **keys), operations
    )()
    device.sync()
    return device.read(c)


def operation(kind, **operands):
    return Operation(
        kind, {name: np.array([[value]], getattr(value, "dtype", "f4")) for name, value in operands.items()}
    )


@pytest.mark.parametrize("name", [*CPU, "opencl/kernel"])
@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("alpha", [1, 1.5, 0.3, 3e-5])
def test_every_half_is_widened_exactly_and_rounded_to_even(name, half, alpha):
    values = np.arange(2**16, dtype=np.uint16).view(half)
    with np.errstate(all="ignore"):
        expected = (np.float32(alpha) * values.astype(np.float32)).astype(half).astype(np.float32)
        found = multiply(name, np.ones(1, half), values, half, alpha=alpha).astype(np.float32)
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("name", CPU)
@pytest.mark.parametrize(
    ("dtype", "scale", "expected"),
    [
        (np.int8, 2.5, [-128, -8, -2, 2, 8, 127]),
        (np.uint8, 2.5, [0, 0, 0, 2, 8, 255]),
        (np.int32, 2**25, [-(2**31), -3 * 2**25, -(2**25), 2**25, 3 * 2**25, 2**31 - 1]),
    ],
)
def test_integer_results_round_to_even_and_saturate(name, dtype, scale, expected):
    b = np.array([-128, -3, -1, 1, 3, 127], np.int8)
    assert (
        multiply(name, np.ones(1, np.int8), b, dtype, [operation("scale", scale=scale)]).tolist() == expected
    )


@pytest.mark.parametrize("name", HERE)
def test_the_largest_sums_of_bytes_are_exact_and_alpha_is_truncated(name):
    a, b = np.full(4099, 255, np.uint8), np.full(4099, -127, np.int8)
    assert multiply(name, a, b, np.int32, alpha=2.9).tolist() == [2 * 4099 * 255 * -127]


@pytest.mark.parametrize("name", CPU)
def test_the_pre_operations_by_hand(name):
    one, nibbles, ones = np.ones(1, ml_dtypes.bfloat16), np.array([0xF3], np.uint8), np.ones(3, np.int8)

    def weights(b, **operands):
        return multiply(name, one, b, "f4", [operation("woq", **operands)], four_bit_b=True).tolist()

    assert weights(nibbles.view(np.int8), scale=257) == [772, -256]  # 771 and -257 in bfloat16
    assert weights(nibbles, scale=2, zero=np.int8(5)) == [-4, 20]
    assert weights(nibbles, scale=2, zero=ml_dtypes.bfloat16(5)) == [-5, 19]
    a = np.array([0.875, 100, -1], np.float32)  # Q is 2 (a tie), 127 and -5
    quantized = multiply(name, a, ones, "f4", [operation("a_quant", scale=4, zero=1)], alpha=3)
    assert quantized.tolist() == [(3 * 124 + 3) / 4]
    scales = {"a_scale": np.array([[2], [3]], "f4"), "b_scale": np.array([[5], [7]], "f4")}
    assert multiply(name, ones, ones, "f4", [Operation("group_scale", scales, 2)]).tolist() == [2 * 10 + 21]


@pytest.mark.parametrize("name", HERE)
@pytest.mark.parametrize("matrix", "ab")
@pytest.mark.parametrize(("tag", "after_a_write"), [("none", 6), ("pack", 6), ("reorder", 3)])
def test_only_reorder_converts_outside_the_launch(name, matrix, tag, after_a_write):
    variant, device = open_or_skip(name)
    arrays = {
        each: device.upload(np.ones(size, np.float32)) for each, size in zip("abc", (15, 6, 10), strict=True)
    }
    launch = prepare(variant, device, **arrays, product=Product(5, 2, 3, **{f"tag_{matrix}": tag}))
    device.write(arrays[matrix], np.full(arrays[matrix].shape, 2, np.float32))
    for expected in (after_a_write, 6):
        launch()
        device.sync()
        assert set(device.read(arrays["c"])) == {expected}
        launch.reorder()


def test_no_case_compiles_anything():
    from numba.core import event

    _, opencl = open_or_skip("opencl/kernel")
    for device in ("cpu/numba", "opencl/kernel"):
        assert [outcome_of(case, device).status for case in cases_of(entry(m=[1, 9]))] == ["ok", "ok"]
    for types in ("u8 s8 s32 s32", "bf16 bf16 f32 f32"):  # the tile loop is compiled for each instruction
        assert [outcome_of(case, "cpu/numba").status for case in cases_of(entry(types, m=9))] == ["ok"]
    programs = len(opencl._programs)
    cases = cases_of(
        entry("u8 s8 s32 bf16", m=[2, 99], transA=True, beta=3, mtagB=["pack", "reorder"]),
        entry("bf16 u4 f32 f32", "WOQ", "Elementwise-MISH", "Matrix-Mul", storage_format="column-major"),
    )
    with event.install_recorder("numba:compile") as recorder:
        assert {outcome_of(case, "cpu/numba").status for case in cases} == {"ok"}
    assert outcome_of(cases[0], "opencl/kernel").status == "ok"
    assert (recorder.buffer, len(opencl._programs)) == ([], programs)


@pytest.mark.parametrize(
    ("keys", "operations", "message"),
    [
        ({"lda": 2}, [], "lda is 2; expected at least 3"),
        ({"tag_b": "packed"}, [], "tag_b is packed; expected none or pack or reorder"),
        ({"batch": 2}, [], r"a has shape \(3,\); expected \(6,\)"),
        ({}, [Operation("bias")], "bias lacks its operand bias"),
        ({}, [Operation("bias", {"bias": np.ones((1, 3), "f4")})], "bias of bias has shape"),
        ({}, [operation("woq", scale=1)], "woq does not go with float32 by float32"),
    ],
)
def test_bad_arguments_are_named(keys, operations, message):
    with pytest.raises(ValueError, match=message):
        multiply("cpu/numba", np.ones(3, "f4"), np.ones(6, "f4"), "f4", operations, **keys)
