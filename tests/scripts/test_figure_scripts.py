"""The scripts behind the documented figures, at tiny sizes and on variants that compile nothing."""

import re
import sys
from unittest import mock

import numpy as np
import pytest
from sklearn.cluster import KMeans

from kernelwatch.measuring.selection import Selection
from kernelwatch.measuring.side import Side
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.plan import Plan, Sampling, Schedule
from kernelwatch.model.worker_options import Options
from scripts import (
    application_speed,
    common,
    gemm_speed,
    kernel_speed,
    memory_use,
    product_share,
    run_overhead,
    timer_accuracy,
)
from scripts.gate_figures import runs
from scripts.gate_figures.__main__ import tables
from tests.scripts.in_process import workers_in_process

BRIEF = Plan(schedule=Schedule(blocks=2), sampling=Sampling(warmup=1, warmup_seconds=0, iters=1, number=1))


@pytest.fixture
def printed(capsys):
    """Runs a script with some constants changed, and gives its lines as lists of cells."""

    def run(script, *arguments, **constants):
        with (
            workers_in_process(),
            mock.patch.object(common, "_options", Options),
            mock.patch.multiple(script, **constants),
        ):
            script.main(*arguments)
        return [re.split(r"\s{2,}", line) for line in capsys.readouterr().out.splitlines()]

    return run


def test_a_speed_up_is_the_median_of_the_turns_ratios():
    assert common.Ratio([1, 2, 0.5], [2, 16, 1.5]).cells() == ["1000", "2000", "3.00x", "2.00-8.00"]


def test_gemm_speed_checks_the_peer_too(printed):
    rows = [("8x6x4", "cpu/numpy u8s8_tanh", ["cpu/openblas f32", "cpu/aocl"]), ("other", "", ["any"])]
    _, row = printed(gemm_speed, ["tanh"], COMPARISONS=rows, PLAN=BRIEF)
    assert (row[:3], len(row)) == (["8x6x4", "cpu/numpy u8s8_tanh", "cpu/openblas f32"], 7)
    rows = [("8x6x4", "cpu/openblas f32", ["cpu/openblas"])]
    with mock.patch.object(np, "matmul"), pytest.raises(SystemExit, match="c is wrong"):
        printed(gemm_speed, [], COMPARISONS=rows, PLAN=BRIEF)


def test_product_share_scales_the_square_product_to_the_work_of_the_pass(printed):
    def seconds(side, case):
        return 1 if case.workload == "gemm" else 100

    cases = [("disco", "4x8_c2_tc1.1"), ("attention", "4x8_c2")]
    _, *rows = printed(product_share, CASES=cases, ORDER=4, OURS="cpu/numpy", _seconds=seconds)
    # 2 products of 2 x 18 x 32; and 5 of 32 x 32 x 2 with 8 of 2 x 2 x 32. The square has 64 multiply-adds.
    assert [row[4] for row in rows] == ["0.36x", "1.76x"]


@pytest.mark.slow
@pytest.mark.long
def test_application_speed_checks_the_libraries_too(printed):
    here = ("scipy", "sklearn")
    peers = {
        name: [each for each in all_ if each.startswith(here)]
        for name, all_ in application_speed.PEERS.items()
    }
    constants = {"OURS": "numpy", "PEERS": peers, "PLANS": {"tiny": BRIEF}}
    arguments = [sys.executable, "--preset", "tiny", "--dtype", "float32"]
    _, *rows = printed(application_speed, arguments, **constants)
    assert {(row[0], row[2]) for row in rows} == {
        (name, each) for name in peers for each in ("numpy", *peers[name])
    }
    fit = KMeans.fit
    with (
        mock.patch.object(KMeans, "fit", lambda model, points: fit(model.set_params(max_iter=1), points)),
        pytest.raises(SystemExit, match="centroids is wrong"),
    ):
        printed(application_speed, [*arguments, "--name", "kmeans"], **constants)


def test_kernel_speed_holds_triad_against_the_bandwidth(printed):
    sizes = {"triad": "65536", "gemm": "256x256x256"}
    with mock.patch.object(Side, "ceilings", return_value=Ceilings(3 * 4 * 65536, {})):
        _, *rows = printed(kernel_speed, ["cpu"], TUNED=["numpy"], CPU_SIZES=sizes, ROUNDS=1, PLAN=BRIEF)
    assert [row[3] for row in rows] == ["bandwidth"] * 2 + ["cpu/numpy"] * 2
    assert [row[5] for row in rows[:2]] == ["1000", "2000"]


def test_timer_accuracy_reads_no_less_than_the_length(printed):
    (row,) = printed(timer_accuracy, CASES=Selection(devices=["cpu"], sizes=["200"]), PLAN=BRIEF)
    assert row[:2] == ["cpu", "200 us read as"]
    assert row[-1].startswith("+")


def test_memory_use_counts_the_cases_of_each_pass(printed):
    cases = Selection(tags=["triad"], devices=["cpu/numpy"], sizes=["65536"])
    assert [row[1][:7] for row in printed(memory_use, THIRTY_CASES=cases, PASSES=2)] == ["2 cases", "4 cases"]


@pytest.fixture
def clone(tmp_path):
    """Its `asv` notes how it was started, prints a slowdown as stock asv does, and takes 50 ms or more."""
    (tmp_path / "asv.conf.json").write_text('{"kernelwatch": {}}')
    (tmp_path / "asv.py").write_text("""import os, sys, time
print(os.environ["KERNELWATCH_STOCK"], "KERNELWATCH_OPTIONS" in os.environ, file=open("runs", "a"))
print("| + | 1ms | 2ms | 2.0 | sines.Kernel.time_sines |")
time.sleep(0.05)
sys.exit(sys.argv[1] == "continuous")""")
    return tmp_path


def test_run_overhead_runs_asv_once_and_without_a_workers_variables(clone):
    assert run_overhead.asv_run(clone, stock=True) >= 0.05
    assert (clone / "runs").read_text() == "1 False\n"


def test_gate_figures_sets_each_run_beside_stock_under_the_same_load():
    def result(way, busy, seconds, worse=()):
        fields = {"seconds": seconds, "passed": not worse, "worse": worse, "verdicts": {"unchanged": 2}}
        return runs.Scenario("twelve", way, busy)._asdict() | fields

    stock = [result("stock", False, 10), result("stock", True, 20)]
    ours = [
        result("all", False, 5),
        result("all", True, 12, ["a.time_sines"]),
        result("all", True, 30, ["b"]),
    ]
    row = list(tables([*stock, *ours]))[1].split()
    assert row == ["twelve", "all", "3", "12.0", "0.60", "1.50", "1", "1", "0", "1", "6", "unchanged"]
