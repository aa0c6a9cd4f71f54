"""Every variant on every type combination, layout, tag and operation, through the suite's own check."""

import random

import pytest

from tests.kernels.devices import open_or_skip, posing, run_python
from tests.kernels.gemm.running import cases_of, entry, outcome_of

pytestmark = [pytest.mark.slow, pytest.mark.long]

FROM_INTEGERS = ("s32", "s8", "u8", "f32", "bf16")
PLAIN = [
    "f32 f32 f32 f32",
    "f64 f64 f64 f64",
    "f32 fp16 f32 f32",
    *(f"bf16 bf16 f32 {c}" for c in ("f32", "bf16")),
    *(f"fp16 fp16 fp16 {c}" for c in ("fp16", "f32")),
    *(f"{a} s8 s32 {c}" for a in ("u8", "s8") for c in (*FROM_INTEGERS, "fp16")),
]
WITH_PRE_OPERATION = [
    *(
        (f"s8 s8 s32 {c}", ("GroupScale", {"group_size": [0, 5, 32, 300], "a_scale_len": [1, "m"], **b}))
        for c, b in (("f32", {"b_scale_len": "n", "a_scale_type": "bf16"}), ("bf16", {}))
    ),
    *(
        (f"{a} s8 s32 {c}", ("A_Quant", {"a_quant_sf_len": [1, "m"], **zero}))
        for a, zero in (("bf16", {"a_quant_zp_len": [1, "m"], "a_quant_zp_type": ["f32", "s8"]}), ("f32", {}))
        for c in FROM_INTEGERS
    ),
    *(
        (f"bf16 {b} f32 {c}", ("WOQ", {"scale_factor_len": [1, "n"], **zero}))
        for b in ("s4", "u4")
        for c, zero in (
            ("f32", {"zero_point_len": [1, "n"], "zero_point_type": ["s8", "bf16"]}),
            ("bf16", {}),
        )
    ),
    ("bf16 u4 f32 f32", "Elementwise-RELU"),
]
LENGTHS = [1, "m", "n"]
OPERAND_TYPES = ["f32", "f64", "bf16", "fp16", "s8", "u8", "s16", "u16", "s32", "u32", "s4"]
POST_OPERATIONS = [
    *(f"Elementwise-{name}" for name in ("RELU", "GELU-TANH", "GELU-ERF", "TANH", "SIGMOID", "MISH")),
    ("Elementwise-PRELU", {"alpha": [0.1, -3], "alpha_type": ["f32", "bf16"]}),
    ("Elementwise-SWISH", {"alpha": 0.7, "alpha_type": "f32"}),
    ("Elementwise-CLIP", {"alpha": [-1, -20.5], "beta": 30}),
    ("Bias", {"bias_dim": ["n", "1"], "bias_type": OPERAND_TYPES}),
    ("Bias", {"bias_dim": "n", "scale_factor_len": LENGTHS, "zero_point_len": LENGTHS}),
    ("Scale", {"scale_factor_len": LENGTHS, "zero_point_len": LENGTHS, "is_power_of_2": [True, False]}),
    ("Matrix-Add", {"matrix_type": OPERAND_TYPES, "scale_factor_len": LENGTHS}),
    ("Matrix-Mul", {"scale_factor": [0.3, -2]}),
]
# One element; streamed rows; a lone column; overhanging tiles; several blocks and slices.
SHAPES = [(1, 1, 1), (1, 300, 270), (3, 67, 19), (70, 1, 530), (7, 17, 257), (45, 270, 35), (100, 130, 600)]
CPU = ["cpu/numpy", "cpu/numba"]


def assorted(types, *operations, shapes=SHAPES, rounds=2, **fixed):
    """Each shape so many times, with seeded choices of everything else."""
    choose = random.Random(repr((types, operations))).choice
    for m, n, k in shapes * rounds:
        keys = {
            "storage_format": choose(["row-major", "column-major"]),
            "alpha": choose([1, 1, -2.5, 0.03 if "s32" not in types else 3]),
            "beta": choose([0, 0, 2.5]),
            "group_size": choose([1, 1, 3]),
            **{f"trans{name}": choose([False, True]) for name in "AB"},
            **{f"mtag{name}": choose(["none", "pack", "reorder"]) for name in "AB"},
            **{f"ld{name}": choose([-1, -1, max(m, n, k) + choose([1, 2])]) for name in "abc"},
            **fixed,
        }
        yield choose(cases_of(entry(types, *operations, m=m, n=n, k=k, **keys), key="batch_gemm_tests"))


def assert_right(cases, device):
    open_or_skip(device)
    for case in cases:
        outcome = outcome_of(case, device)
        assert (case.invalid, outcome.status) == (None, "ok"), f"{case.size}: {outcome.reason}"


@pytest.mark.parametrize("types", PLAIN)
@pytest.mark.parametrize("device", [*CPU, "opencl/kernel", "cuda/kernel", "cuda/cupy"])
def test_type_combinations(device, types):
    if device == "cuda/cupy" and "bf16" in types:
        pytest.skip("the CuPy variant has no bfloat16")
    assert_right(assorted(types), device)


@pytest.mark.parametrize("types", ["f32 f32 f32 f32", "fp16 fp16 fp16 fp16", "s8 s8 s32 s32", "u8 s8 s32 s8"])
def test_the_gpu_layout_on_opencl(types, monkeypatch):
    gpu = posing(open_or_skip("opencl/kernel")[1], is_gpu=True, compute_units=1000, free_bytes=lambda _: None)
    monkeypatch.setattr("kernelwatch.worker.base_class.benchmark.open_device", lambda *_: gpu)
    assert_right(assorted(types), "opencl/kernel")


@pytest.mark.parametrize(("types", "operation"), WITH_PRE_OPERATION, ids=str)
@pytest.mark.parametrize("device", CPU)
def test_pre_operations(device, types, operation):
    assert_right(assorted(types, operation), device)


@pytest.mark.parametrize("b", ["s4", "u4"])
@pytest.mark.parametrize(
    "operation",
    [
        ("WOQ", {"scale_factor_len": [1, "n"], "zero_point_len": "n", "zero_point_type": ["s8", "bf16"]}),
        "Elementwise-RELU",
    ],
    ids=["woq", "plain"],
)
def test_long_columns_of_four_bit_weights(b, operation):
    shapes = [(1, 300, 512), (1, 1, 513), (2, 67, 639), (3, 17, 700), (1, 1100, 520)]
    cases = assorted(f"bf16 {b} f32 f32", operation, shapes=shapes, rounds=4, mtagB="reorder")
    assert_right(cases, "cpu/numba")


@pytest.mark.parametrize("operation", POST_OPERATIONS, ids=str)
@pytest.mark.parametrize("device", CPU)
def test_post_operations(device, operation):
    for types in ("f32 f32 f32 f32", "f64 f64 f64 f64", "u8 s8 s32 s8"):
        assert_right(assorted(types, operation, rounds=1), device)
    # Across the bend of each curve, and so near zero that a careless formula cancels.
    continuous = {"force_int_distribution": False}
    for types in ("f32 f32 f32 f32", "f64 f64 f64 f64"):
        assert_right(cases_of(entry(types, operation, k=1, alpha=[1, 1e-9], fill_value=continuous)), device)


@pytest.mark.parametrize("device", CPU)
def test_chains_in_every_order(device):
    described = entry("bf16 s8 s32 bf16", "A_Quant", ("Bias", {"bias_dim": "n"}), "Elementwise-MISH", "Scale")
    described["post_operations"]["cartesian"] = True
    cases = [case for case in cases_of(described) if not case.invalid]
    assert len(cases) == 65 - 16  # those without A_Quant cannot run
    assert_right(cases, device)


@pytest.mark.parametrize("device", [*CPU, "opencl/kernel"])
def test_sizes_past_a_threads_block_of_sums(device):
    large = entry(
        m=[2100, 2, 1], n=[70, 2200, 2200], k=260, transA=[True, True, False], product_type="simple"
    )
    assert_right(cases_of(large, large | {"mtagA": "reorder", "mtagB": "reorder"}), device)


@pytest.mark.parametrize(
    ("described", "lack"),
    [
        (entry("f32 f32 f32 f32", "Bias"), "no pre- or post-operations"),
        (entry("bf16 s4 f32 f32"), "no 4-bit"),
    ],
)
def test_what_a_variant_lacks_is_a_skip_with_the_reason(described, lack):
    open_or_skip("opencl/kernel")
    outcome = outcome_of(*cases_of(described), "opencl/kernel")
    assert outcome.status == "skipped"
    assert lack in outcome.reason


@pytest.mark.parametrize(
    "types", ["u8 s8 s32 s32", "s8 s8 s32 s32", "bf16 bf16 f32 f32", "bf16 s4 f32 f32", "bf16 u4 f32 bf16"]
)
@pytest.mark.parametrize("has_dots", [True, False], ids=["as the processor can", "without dot products"])
def test_words_and_their_fallback_over_several_slices(types, has_dots, monkeypatch):
    for name in () if has_dots else ("HAS_BYTE_DOTS", "HAS_BFLOAT_DOTS"):
        monkeypatch.setattr(f"kernelzoo.linalg.gemm_ex._numba.binding.{name}", False)
    operations = [("WOQ", {"scale_factor_len": "n", "zero_point_len": "n"})] * ("4" in types)
    shapes = [(1, 70, 1030), (5, 64, 4100), (13, 530, 1027), (32, 300, 2052), (13, 300, 2048)]
    for fixed in ({}, {"mtagB": "reorder", "storage_format": "row-major", "alpha": 1, "beta": 0}):
        assert_right(assorted(types, *operations, shapes=shapes, **fixed), "cpu/numba")


def test_the_dot_product_paths_on_any_processor(tmp_path):
    chosen = [
        "-p",
        "tests.kernels.gemm.emulated_dots",
        "-k",
        "(numba or words) and not any_processor",
        __file__,
    ]
    printed = run_python("-m", "pytest", *chosen, NUMBA_CACHE_DIR=str(tmp_path))
    assert "emulated: cvtne2ps2bf16 dpbf16ps vpdpbusd" in printed
