"""From entries to cases: counts, order, names and refusals."""

import itertools
import json
import math
import subprocess
import sys

import pytest
import yaml
from pydantic import ValidationError

from kernelwatch.suites.entries import SuiteError
from kernelwatch.suites.gemm.expansion import expand
from kernelwatch.suites.gemm.models import GemmFile
from tests.kernels.gemm.running import SHARED, cases_of, entry, needs_shared

F32 = "f32 f32 f32 f32"


def shape(case):
    return [case.spec.m, case.spec.n, case.spec.k]


def block(*types, cartesian=False):
    return {"cartesian": cartesian, "operations": [{"type": each} for each in types]}


@needs_shared
def test_aocls_files_expand_to_their_counts():
    for name, counts in json.loads((SHARED / "gemm-configs/counts.json").read_text()).items():
        key = counts["top_level_key"]
        entries = yaml.safe_load((SHARED / "gemm-configs" / name).read_text())[key]
        by_entry = [cases_of(each, key=key) for each in entries]
        for cases, expected in zip(by_entry, counts["entries"], strict=True):
            found = [len(cases), sum(bool(case.invalid) for case in cases), shape(cases[0]), shape(cases[-1])]
            assert found == [expected[what] for what in ("cases", "invalid", "first_mnk", "last_mnk")]
        cases = list(itertools.chain(*by_entry))
        assert sum(case.flops for case in cases) == counts["valid_flops_total"]
        assert len({(case.workload, case.size) for case in cases}) == len({case.spec for case in cases})


@needs_shared
def test_the_manuals_example():
    cases = cases_of(*yaml.safe_load((SHARED / "gemm-manual-example.yaml").read_text())["gemm_tests"])
    assert [(case.size, case.invalid) for case in cases] == [
        ("1x1x1_tB_lda10_ldb10_ldc10_alpha2.5_beta2.5_reorderB", None),
        ("10x10x10_tB_alpha0_packA_packB", None),
        ("64x64x64_tB_alpha-2.5_beta-2.5_packA", None),
    ]


@pytest.mark.parametrize(
    ("bounds", "values"),
    [
        ((10, 30, 10), [10, 20, 30]),
        ((10, 25, 10), [10, 20, 30]),
        ((30, 10, -10), [30, 20, 10]),
        ((5, 5, -1), [5]),
        ((9, 5, 1), []),
        ((1, 5, 0), []),
        ((-2.5, 2.5, 2.5), [-2.5, 0, 2.5]),
        ((0, 1, 0.25), [0, 0.25, 0.5, 0.75, 1]),
        ((0, "0.3", "1e-1"), [0, 0.1, 0.2, 0.3]),
    ],
)
def test_ranges(bounds, values):
    warnings = []
    cases = cases_of(entry(alpha=dict(zip(("lb", "ub", "step"), bounds, strict=True))), warnings=warnings)
    assert [case.spec.alpha for case in cases] == values
    assert [location for location, _ in warnings] == [("gemm_tests", 0, "alpha")] * (not values)


def test_cartesian_changes_the_last_axis_fastest_and_operations_faster_still():
    cases = cases_of(entry(F32, ("Elementwise-PRELU", {"alpha": [1, 2]}), m=[3, 4], beta=[5, 6]))
    found = [(case.spec.m, case.spec.beta, case.spec.operations[0].operands[0].value) for case in cases]
    assert found == list(itertools.product([3, 4], [5, 6], [1, 2]))


def test_simple_stops_at_the_shortest_list_and_says_so():
    warnings = []
    described = entry(
        m=[1, 2, 3], n={"lb": 5, "ub": 2**30}, alpha=[1, 2], product_type=["simple", "cartesian"]
    )
    assert [shape(case) for case in cases_of(described, warnings=warnings)] == [[1, 5, 37], [2, 6, 37]]
    ((location, text),) = warnings
    assert location == ("gemm_tests", 0, "alpha")
    assert "after 2 cases, which cuts short m (3 items), n (" in text


def test_simple_pairs_variants_with_cases():
    prelu = ("Elementwise-PRELU", {"alpha": [1, 2]})

    def slopes(m):
        cases = cases_of(entry(F32, prelu, m=m, product_type="simple"))
        return [case.spec.operations[0].operands[0].value for case in cases]

    assert (slopes([3, 4]), slopes(3)) == ([1, 2], [1])
    with pytest.raises(SuiteError, match="cannot pair 2 variants of the operations with 3 cases"):
        slopes([3, 4, 5])


@pytest.mark.parametrize(
    ("keys", "count"),
    [
        ({"post_operations": block("Bias", "Scale", cartesian=True)}, 5),
        ({"pre_operations": block("Bias", "Scale", "Matrix-Add", cartesian=True)}, 16),
        ({"pre_operations": block("Bias"), "post_operations": block("Scale", cartesian=True)}, 1),
        ({"post_operations": block()}, 0),
        ({"post_operations": {"operations": [{"type": "Bias", "params": {"unknown": [1, 2, 3]}}]}}, 3),
        ({"group_size": [2, 3]}, 2),
    ],
)
def test_variants(keys, count):
    assert len(cases_of(entry(**keys))) == count


@pytest.mark.parametrize(
    ("described", "fault"),
    [
        (entry(m=0), "m is 0; it must be positive"),
        (entry(lda=0), "lda is 0, below its minimum of 37"),
        (entry(lda=6, transA=True), "lda is 6, below its minimum of 7"),
        (entry(ldb=36, storage_format="COLUMN_MAJOR"), "ldb is 36, below its minimum of 37"),
        (entry(ldc=-2), "ldc is -2, below its minimum of 70"),
        (entry("u16 s8 s32 s32"), "u16s8s32os32 is not among the type combinations"),
        (entry("bf16 int8 int32 f32"), "bf16s8s32of32 needs the operation A_Quant"),
        (entry(F32, "WOQ"), "WOQ does not go with f32f32f32of32"),
    ],
)
def test_an_invalid_case_keeps_its_place_and_gives_the_reason(described, fault):
    assert [case.invalid for case in cases_of(described, entry())] == [fault, None]


@pytest.mark.parametrize(
    ("keys", "location"),
    [
        ({"a_type": ["f32", "f16"]}, ("a_type", 1)),
        ({"m": []}, ("m",)),
        ({"m": 2**31}, ("m",)),
        ({"m": True}, ("m",)),
        ({"k": {"step": 0.5}}, ("k", "step")),
        ({"alpha": math.nan}, ("alpha",)),
        ({"product_type": "batch"}, ("product_type",)),
        ({"tolerances": {"relative": 500_001}}, ("tolerances", "relative")),
        ({"post_operations": block("RELU")}, ("post_operations", "operations", 0, "type")),
    ],
)
def test_a_bad_value_is_reported_once_at_its_key(keys, location):
    with pytest.raises(ValidationError) as refusal:
        cases_of(entry(**keys))
    assert [error["loc"] for error in refusal.value.errors()] == [("gemm_tests", 0, *location)]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"alpha": {"ub": 1e30, "step": 1e-300}}, "the limit is 200,000"),
        ({axis: list(range(1, 60)) for axis in "mnk"}, "205,380 cases"),
        ({"post_operations": block(*["Bias"] * 30, cartesian=True)}, "the limit is 200,000"),
        ({"post_operations": block(*["Bias"] * 33)}, "at most 32 operations"),
        ({"fill_value": {"lb": 6}}, "lb .* is above ub"),
        ({"fill_pattern": {"type": "linear", "step": 0}}, "needs a step above 0"),
        (entry(F32, ("WOQ", {"scale_factor_len": "m"})), "takes a length of 1 or n"),
    ],
)
def test_faults_across_keys_are_refused_before_any_case_is_made(keys, problem):
    with pytest.raises(SuiteError, match=problem):
        expand(GemmFile.model_validate({"gemm_tests": [entry(), entry(**keys)]}), print)


def test_batches():
    cases = cases_of(entry(m=[2, 3], group_size=[4, 5], product_type="simple"), key="batch_gemm_tests")
    assert [case.size for case in cases] == ["2x70x37_batch4", "3x70x37_batch5"]
    assert len(cases_of(entry(group_size=16, product_type="simple"), key="batch_gemm_tests")) == 1
    with pytest.raises(SuiteError, match="several groups need"):
        cases_of(entry(group_size=[4, 5]), key="batch_gemm_tests")


@pytest.mark.parametrize(
    ("pattern", "values"),
    [
        ({"values": [3, "1e1"]}, (3, 10)),
        ({"type": "sequence", "lb": 1, "ub": 7, "step": 2}, (1, 3, 5)),
        ({"type": "linear", "ub": 3, "multiplier": 2, "offset": 1}, (1, 3, 5)),
        ({"type": "modulo", "lb": 1, "ub": 6, "step": 2, "offset": 3}, (4, 1, 3, 6)),
        ({"type": "sequence", "ub": 1e9}, tuple(range(10_000))),
    ],
)
def test_patterns(pattern, values):
    (case,) = cases_of(entry(fill_pattern=[pattern | {"apply_matrix": ["B"]}]))
    assert [fill.pattern for fill in case.spec.fills] == [(), values, ()]


def test_names_never_change_and_ignore_how_a_case_was_written():
    plain = entry("u8 s8 s32 f32", ("Bias", {"bias_dim": "n"}), alpha=2, fill_value={"ub": 9})
    other = entry("uint8 int8 int32 f32", ("Bias", {"bias_dim": ["n"], "bias_type": "f32"}), alpha="2.5")
    other |= {
        "m": "7",
        "lda": 37,
        "name": 3,
        "fill_value": {"lb": -5.0, "ub": "9"},
        "tolerances": {"relative": 99},
    }
    names = {(case.workload, case.dtype, case.size) for case in cases_of(plain, other)}
    assert names == {("gemm_u8s8s32of32", "uint8", "7x70x37_alpha2_bias_c1a4b1ac69_fillb1a9dc135c")}


def test_expanding_imports_no_numpy():
    script = "import sys, kernelwatch.suites.gemm.expansion; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
