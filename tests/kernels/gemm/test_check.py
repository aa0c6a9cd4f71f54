"""The suite's check against kernels that are wrong on purpose."""

import tracemalloc

import numpy as np
import pytest

from benchmarks.gemm_suite import GemmCase, reference
from benchmarks.gemm_suite.values import matrices_of, matrix_draw
from kernelwatch.model.worker_options import Options
from tests.kernels.gemm.running import cases_of, entry, outcome_of

F32 = "f32 f32 f32 f32"
CONTINUOUS = {"force_int_distribution": False}
ENTRIES = [
    entry(),
    entry(alpha=1e-25),
    entry(beta=2, ldc=80, storage_format="column-major"),
    entry(F32, "Elementwise-TANH", alpha=0.01),
    entry("f64 f64 f64 f64"),
    entry("bf16 bf16 f32 bf16"),
    entry("fp16 fp16 fp16 fp16"),
    entry("u8 s8 s32 s32", "Elementwise-RELU"),
    entry("s8 s8 s32 s8", k=3),
    entry("bf16 s8 s32 f32", "A_Quant"),
    entry("bf16 u4 f32 f32", "WOQ"),
    entry("s8 s8 s32 f32", "GroupScale"),
]


def outcome_with(fault, described):
    """A fault gets the launch, the arrays by name, and C as matrices."""
    (case,) = cases_of(described)
    spec = case.spec

    def time_forward(self, *params):
        arrays = {name: each.array for name, each in self._operands._inputs.items()} | self._operands.results
        fault(self.launch, arrays, matrices_of(arrays["c"], spec.storages[2], spec.batch, spec.c_type))

    return outcome_of(case, time_forward=time_forward)


def right(launch, arrays, c):
    launch()


def zeros(launch, arrays, c):
    c[...] = 0


def one_unwritten(launch, arrays, c):
    before = c[0, -1, -1]
    launch()
    c[0, -1, -1] = before


def one_slightly_off(launch, arrays, c):
    launch()
    largest = np.unravel_index(c.argmax(), c.shape)
    c[largest] -= 1 if c.dtype.kind in "iu" else c[largest] * (1e-2 if c.itemsize == 2 else 1e-4)


def input_overwritten(launch, arrays, c):
    launch()
    arrays["b"].view(np.uint8)[0] += 1


def remembered():
    results = []

    def fault(launch, arrays, c):
        launch()
        results.append(c.copy())
        c[...] = results[0]

    return fault


@pytest.mark.parametrize(
    "described", ENTRIES, ids=lambda each: "{0.workload}-{0.size}".format(*cases_of(each))
)
def test_the_right_kernel_passes_and_each_wrong_one_fails(described):
    faults = [right, zeros, one_unwritten, one_slightly_off, input_overwritten, remembered()]
    assert [outcome_with(fault, described).status for fault in faults] == ["ok"] + ["wrong"] * 5


@pytest.mark.parametrize("k", [1, 64, 8192])
@pytest.mark.parametrize("fill", [{}, {"fill_pattern": {"values": [1, 2]}}])
def test_ten_mantissa_bits_fail_whatever_the_file_allows(k, fill):
    def ten_bits(launch, arrays, c):
        a, b = (((arrays[name].view(np.uint32) + 0x1000) & 0xFFFFE000).view(np.float32) for name in "ab")
        c[0] = a.reshape(-1, k) @ b.reshape(k, -1)

    outcome = outcome_with(
        ten_bits, entry(k=k, tolerances={"relative": 500_000, "absolute": 500_000}, **fill)
    )
    assert outcome.reason.startswith("on a second input, c is wrong")


def test_a_files_tolerances_tighten_the_rule():
    statuses = [
        outcome_with(right, entry(fill_value=CONTINUOUS, tolerances={"relative": each, "absolute": each}))
        for each in (20, 0)
    ]
    assert [outcome.status for outcome in statuses] == ["ok", "wrong"]
    assert "by the file's tolerances" in statuses[1].reason


def test_a_file_may_demand_exact_results_of_its_whole_numbers():
    def one_bit_off(launch, arrays, c):
        launch()
        c[0, 0, 0] = np.nextafter(c[0, 0, 0], np.inf)

    exact = entry(tolerances={"relative": 0, "absolute": 0})
    trials = [(right, exact), (one_bit_off, exact), (one_bit_off, entry())]
    assert [outcome_with(*trial).status for trial in trials] == ["ok", "wrong", "ok"]


def test_pairs_of_bytes_that_saturate_at_16_bits_fail():
    def saturating(launch, arrays, c):
        products = arrays["a"].reshape(7, -1, 2, 1).astype(int) * arrays["b"].reshape(-1, 2, 70)
        c[0] = products.sum(axis=2).clip(-(2**15), 2**15 - 1).sum(axis=1)

    assert outcome_with(saturating, entry("u8 s8 s32 s32", k=64)).reason.startswith("on a second input")


@pytest.mark.parametrize("beta", [0, 1])
def test_writing_the_padding_fails(beta):
    def overrun(launch, arrays, c):
        launch()
        arrays["c"][70] = 0

    assert "padding" in outcome_with(overrun, entry(ldc=71, beta=beta)).reason


@pytest.mark.parametrize("line", [np.s_[0, 3], np.s_[0, :, 69]])
def test_a_sampled_reference_rejects_one_wrong_row_or_column(line, monkeypatch):
    def one_line_off(launch, arrays, c):
        launch()
        c[line] += 1

    monkeypatch.setattr(reference, "_MOST_WHOLE_FLOPS", 0)
    described = entry(
        F32, "Matrix-Add", ("Bias", {"bias_dim": "n"}), beta=1, storage_format="column-major", ldc=999
    )
    assert [outcome_with(fault, described).status for fault in (right, one_line_off)] == ["ok", "wrong"]


@pytest.mark.parametrize("device", ["cpu/numpy", "cpu/numba"])
@pytest.mark.parametrize(
    "described",
    [
        entry(k=20_000, fill_pattern={"values": 0.1}),
        entry(k=2000, fill_value=CONTINUOUS | {"lb": 1e6, "ub": 2e6}, beta=-3),
        entry(m=1, n=1, k=5000, fill_value={"dist": "normal"}),
        entry(alpha=0),
        entry("fp16 fp16 fp16 fp16", fill_value={"lb": -1e4, "ub": 1e4}),
        entry(
            "u8 s8 s32 s32", alpha=2**30 + 1, beta=-(2**31) + 1, k=70_000, fill_pattern={"values": [255, 254]}
        ),
    ],
)
def test_awkward_values_raise_no_false_alarm(device, described):
    outcome = outcome_of(*cases_of(described), device)
    assert outcome.status == "ok", outcome.reason


def test_fills_keep_to_their_bounds_and_types():
    def drawn(types, **keys):
        return matrix_draw(cases_of(entry(types, **keys))[0].spec, 0)(np.random.default_rng(0))

    assert set(drawn(F32)) == set(range(-5, 6))
    assert set(drawn("u8 s8 s32 s32")) == set(range(6))
    assert 90 < drawn("fp16 fp16 fp16 fp16", fill_value={"ub": 1000}).max() <= 100
    assert drawn(F32, k=3000, fill_value={"dist": "normal", "ub": 7}).std() == pytest.approx(2, rel=0.03)
    assert drawn(F32, k=2, lda=3, fill_pattern={"values": [1, 2]})[[0, 1, 3, 4]].tolist() == [1, 2, 2, 1]


def test_a_case_too_large_for_memory_is_skipped_with_its_size(monkeypatch):
    monkeypatch.setattr(Options, "from_environment", lambda: Options(memory_bytes=10**9))
    outcome = outcome_of(*cases_of(entry(k=1000, ldb=2**30)))
    assert outcome.status == "skipped"
    assert "needs 1.29e+04 GB" in outcome.reason


@pytest.mark.parametrize(
    "described",
    [
        entry("u8 s8 s32 s32", m=20, ldc=160_000, beta=1),
        entry(k=20, ldb=160_000),
        entry("u8 s8 s32 f32", "Bias", "Elementwise-GELU-TANH", m=600, n=600, k=8),
    ],
)
def test_a_case_is_skipped_when_a_little_less_is_free_than_it_takes(described, monkeypatch):
    (case,) = cases_of(described)
    outcome_of(case)  # for its imports
    tracemalloc.start()
    assert outcome_of(case).status == "ok"
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    monkeypatch.setattr(Options, "from_environment", lambda: Options(memory_bytes=int(0.95 * peak)))
    assert outcome_of(case).status == "skipped"


def test_only_a_subclass_with_specs_is_a_benchmark():
    with pytest.raises(TypeError, match="abstract"):
        GemmCase()


def test_a_probe_s_size_keeps_the_case_s_layout_and_padding():
    (case,) = cases_of(entry(lda=40))
    benchmark = type("Generated", (GemmCase,), {"specs": {case.size: case.spec}})()
    benchmark.setup("cpu/numpy", "float32", case.size.replace("7x70x37", "3x5x9").replace("40", "2"))
    assert benchmark.spec == case.spec._replace(m=3, n=5, k=9, lda=12, ldb=5, ldc=5)
