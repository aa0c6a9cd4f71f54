"""The table that closes `asv run`."""

import os
import re

import pytest

from kernelwatch.model.measurements import BUSY_NOTE
from kernelwatch.records.overview import overview_of_records
from kernelwatch.records.record import Record

LONG_SIZE = "500x300x400_col_tA_lda512_ldb512_ldc512_alpha-2.5_beta0.5"


def record(device, fwd_ms=None, size="8", status="ok", **fields):
    kind, variant = device.split("/")
    case = {"device": kind, "variant": variant, "dtype": "float32", "size": size, "workload": "gemm"}
    return Record(
        name=f"gemm_{size}_float32_{kind}_{variant}", fwd_ms=fwd_ms, status=status, **case, **fields
    )


def no_terminal(_):
    raise OSError


@pytest.fixture(autouse=True)
def piped(monkeypatch):
    monkeypatch.delenv("COLUMNS", raising=False)
    monkeypatch.setattr(os, "get_terminal_size", no_terminal)


def test_the_winner_comes_first_and_each_note_stands_once_with_a_mark_on_its_times():
    records = [
        record("cpu/numpy", 8.0, notes="unchecked; 3 of 20 samples fitted in 5 s"),
        record("cpu/numba", 2.0, notes="unchecked"),
        record("opencl/kernel", status="wrong", reason="off by one"),
        record("cuda/kernel", status="skipped", reason="no driver"),
        record("cpu/numpy", 9.0, "16", notes=f"12 of 20 samples fitted in 5 s; {BUSY_NOTE}"),
        record("cpu/numba", 3.0, "16"),
    ]
    assert list(overview_of_records(records, []))[3:] == [
        "workload         fastest         ms  others",
        "gemm 8 float32   cpu/numba[1]  2.00  cpu/numpy[1][2] 4.00x, opencl/kernel wrong",
        "gemm 16 float32  undecided        -  cpu/numba 3.00 ms, cpu/numpy?[2] 9.00 ms",
        "",
        "?   1 case: other processes kept the machine busy",
        "[1] 2 cases: unchecked",
        "[2] 2 cases: 3 to 12 of 20 samples fitted in 5 s",
        "1 skipped: no driver",
        "gemm_8_float32_opencl_kernel: wrong: off by one",
        "4 ok, 1 wrong, 1 skipped.",
    ]


@pytest.mark.parametrize(("columns", "width"), [(None, 100), (80, 80), (240, 100)])
def test_it_fits_the_terminal_and_loses_no_variant_and_no_letter_of_a_name(monkeypatch, columns, width):
    if columns:
        monkeypatch.setenv("COLUMNS", str(columns))
    variants = [f"cuda/a-variant-with-a-long-name-{number}" for number in range(12)]
    records = [
        record(variant, 1.0 + place, size, notes="a note that goes on and on, " * 9)
        for size in ("8", LONG_SIZE, LONG_SIZE * 3)
        for place, variant in enumerate(variants)
    ]
    tests = [record("cpu/test", 1.5, size, spread=0.02, notes=BUSY_NOTE) for size in ("8", LONG_SIZE * 3)]
    lines = list(overview_of_records(records, tests))
    assert max(map(len, lines)) <= width
    assert f"gemm {LONG_SIZE} float32" in lines
    text = re.sub(r"\s", "", "".join(lines))
    assert text.count(LONG_SIZE * 3) == text.count("_cpu_test?1.502.0%") == 2
    assert len(re.findall(r"\b\d+\.\d+x\b", "\n".join(lines))) == 3 * 11


@pytest.mark.parametrize(
    ("dtype", "first", "second"),
    [
        ("float32", {"layout": "x_major", "m": 4}, {"layout": "x_minor", "m": 4}),
        ("float32", {"k": 16, "k1": 2}, {"k": 17, "k1": 2}),
        ("TF32", {"block": 1}, {"block": 2}),
    ],
)
def test_cases_that_differ_on_an_axis_have_a_row_each(dtype, first, second):
    records = [record("cpu/numpy", 1.0), record("cpu/numpy", 9.0)]
    for each, axes in zip(records, (first, second), strict=True):
        each.dtype, each.axes = dtype, axes
        each.name = each.name.replace("float32", dtype) + "".join(f"_{name}{axes[name]}" for name in axes)
    rows = [line.split()[3:] for line in overview_of_records(records, []) if line.startswith("gemm")]
    assert rows == [
        [*(f"{name}={value}" for name, value in axes.items()), "cpu/numpy", time]
        for axes, time in ((first, "1.00"), (second, "9.00"))
    ]
