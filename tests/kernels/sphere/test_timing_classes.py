"""The family as a user measures it: its references, its presets and torch-harmonics' published timings."""

import csv
import json
import re
from unittest import mock

import numpy as np
import pytest

from benchmarks.sphere import references
from benchmarks.sphere.attention import Attention, NeighborhoodAttention
from benchmarks.sphere.convolution import Disco
from benchmarks.sphere.transforms import Isht, Sht
from kernelwatch.model.errors import WrongResultError
from kernelwatch.records.record import Record
from kernelwatch.records.reference_rows import Reference
from kernelwatch.worker.checks.accuracy import AccuracyCheck
from kernelwatch.worker.sources.timing_classes.listing import find_cases
from kernelwatch.worker.suite_package import SuitePackage
from support.projects import ROOT, kernelwatch

PUBLISHED = ROOT.parent / "shared/data/torch-harmonics/reference_results.csv"
CASES = [case for case in find_cases(SuitePackage(ROOT / "benchmarks").modules()) if "sphere" in case.tags]
needs_published = pytest.mark.skipif(
    not PUBLISHED.exists(), reason="torch-harmonics' timings are not at hand"
)


@pytest.mark.parametrize(
    "name",
    [
        "sht_equiangular",
        "sht_equiangular_odd",
        "isht_equiangular",
        "disco_downsample_grouped",
        "attention_self",
        "neighborhood_attention_default_cutoff_heads",
    ],
)
def test_the_references_agree_with_torch_harmonics(name):
    stored = dict(np.load(ROOT / f"tests/data/golden/{name}.npz"))
    workload, grid, cutoff = stored["op"].item(), stored["y"].shape[-2:], stored.get("theta_cutoff")
    settings = {"sht": {}, "isht": {"grid": grid}, "disco": {"target": grid, "cutoff": cutoff}}
    arguments = settings.get(workload, {"heads": stored.get("num_heads"), "cutoff": cutoff})
    arguments |= {label: stored[label] for label in stored if f"grad_{label}" in stored}
    reference = getattr(references, workload.removeprefix("neighborhood_"))
    found = reference(**arguments) | reference(**arguments, grad_y=stored["gy"])
    assert set(found) == {"y", *(label for label in stored if label.startswith("grad_"))}
    for label, values in found.items():
        np.testing.assert_allclose(values, stored[label], rtol=0, atol=1e-10, err_msg=label)


@pytest.mark.parametrize(
    ("timing_class", "dtype"),
    [
        (each, dtype)
        for each in (Sht, Isht, Disco, Attention, NeighborhoodAttention)
        for dtype in each.params[1]
    ],
)
def test_the_accuracy_check_rejects_a_small_fault_in_any_result(timing_class, dtype):
    benchmark, params = timing_class(), ("cpu/numpy", dtype, timing_class.params[2][0])
    benchmark.setup(*params)
    fault = 0.03 if "16" in dtype else 1e-4 if dtype == "float32" else 1e-11
    results = benchmark._operands.results

    def largest_gradient():  # by which one that is zero is judged
        return max(np.abs(each).max() for name, each in results.items() if name != "y")

    for name, result in results.items():
        direction = "forward" if name == "y" else "backward"
        check, launch = AccuracyCheck(benchmark, f"time_{direction}", params), getattr(benchmark, direction)
        check.first_input()

        def faulty(launch=launch, result=result):
            launch()
            result.reshape(-1)[-1] += fault * (np.abs(result).max() or largest_gradient())

        with (
            mock.patch.object(benchmark, direction, faulty),
            pytest.raises(WrongResultError, match=f"^{name} is"),
        ):
            check.first_input()


@pytest.mark.parametrize(
    ("source", "target", "cutoff", "on_a_meridian"),
    [((180, 360), (180, 360), 0.017, 1934), ((360, 720), (180, 360), 0.03, 29952)],
)
def test_the_work_is_counted_from_the_true_neighbourhoods(source, target, cutoff, on_a_meridian):
    assert references.neighbours(source, target, cutoff) == on_a_meridian * target[1]


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("isht_180x360_b8_float32_cpu_numba", "isht cpu"),
        ("attention_180x360_c64_float16_cuda_kernel", "attention global self"),
        (
            "neighborhood_attention_180x360_to360x720_c64_tc0.03_bfloat16_cuda_cupy",
            "neighborhood_attention attention neighborhood cross",
        ),
        (
            "disco_360x720_to180x360_c256_tc0.017_fused_float16_cuda_cupy",
            "disco downsample large_channels fused",
        ),
        (
            "disco_360x720_c828_tc0.02772_float16_cuda_kernel",
            "disco production local_conv large_channels fp16",
        ),
        (
            "disco_721x1440_c780_o65_g65_tc0.02772_float16_cuda_kernel",
            "disco production decoder grouped spatial_first_dgrad fp16",
        ),
    ],
)
def test_cases_have_the_tags_of_torch_harmonics(name, tags):
    assert {case.tags for case in CASES if case.record_name == name} == {frozenset(["sphere", *tags.split()])}


@needs_published
def test_the_large_preset_meets_each_published_entry_once():
    with PUBLISHED.open(newline="") as file:
        published = [float(row["fwd_ms"]) for row in csv.DictReader(file) if "H100" in row["architecture"]]
    reference = Reference(PUBLISHED, "H100 80GB HBM3", 0.05)
    records = [
        Record(
            name=case.name, status="ok", fwd_ms=1.0, device=case.kind, dtype=case.dtype,
            workload=case.workload, variant=case.variant, size=case.size,
        )
        for case in CASES
        if "large" in case.presets and case.device == "cuda/cupy" and not case.is_backward
    ]  # fmt: skip
    assert len(published) == 111
    assert sorted(filter(None, (reference.speedups(record).forward for record in records))) == sorted(
        published
    )


@pytest.mark.slow
def test_both_passes_share_a_row_that_compares_with_the_entry_of_the_same_shape(tmp_path):
    (tmp_path / "theirs.csv").write_text(
        "name,architecture,fwd_ms,bwd_ms\n"
        "sht_fwd_bwd_1deg_b4096_float32_cuda,NVIDIA H100 80GB HBM3,1e6,1e-6\n"
        "sht_fwd_bwd_hdeg_b1_float32_cuda,NVIDIA H100 80GB HBM3,1,1\n"
    )
    selection = ["--tags", "sht", "--device", "cpu/numpy", "--dtype", "float32", "--iters", "1"]
    comparison = ["--reference-csv", tmp_path / "theirs.csv", "--reference-arch", "H100 80GB HBM3"]
    result = kernelwatch(ROOT, "run", *selection, *comparison, "--save-json", tmp_path / "ours.json")
    (record,) = json.loads((tmp_path / "ours.json").read_text())
    assert result.returncode == 1
    assert re.search(rf"sht_180x360_b8_.* {1e6 / record['fwd_ms']:.2f}x +0.00x !", result.stdout)
    assert record["bwd_ms"] > 0


def test_the_documented_example_runs():
    page = (ROOT / "kernels/kernelzoo/sphere/README.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
