"""Further axes and the observers' metrics, through asv, the gate and the site."""

import csv

import pytest

from support.projects import write
from support.repositories import RIGHT
from support.sites import data_of

pytestmark = pytest.mark.slow

CLASSES = """
    class Tiled(_Toy):
        param_names = (*_Toy.param_names, "block", "kind")
        params = (["cpu/numpy", "cuda/kernel", "cuda/cupy"], ["float64"], ["100"], [1, 2, 3], [np.float32])
        def time_forward(self, device, dtype, size, block, kind):
            assert kind is np.float32
            self.require("toy").double(self.x, self.y, block)
"""
KERNEL = """
import os, time, numpy as np
kept = {{}}
def double(x, y, block):
    if block not in kept:
        kept[block] = None
        # A compiler whose cache goes by the content of this file.
        cached = os.path.join(os.environ["TOY_CACHE"], str(os.path.getsize(__file__)) + str(block))
        if not os.path.exists(cached):
            kept[block] = np.ones(20_000_000); time.sleep(1); open(cached, "w").close()
        {}
    time.sleep(0.002)
    y[:] = 2 * x
"""


def test_axes_and_metrics_are_stored_and_published_after_a_short_output(repo, tmp_path):
    repo.configure(CLASSES)
    commit = repo.commit(RIGHT.replace("y)", "y, block)"))
    output = repo.asv("run", CUDA_VISIBLE_DEVICES="")
    assert "tiled 100 float64 block=3 kind=float32" in output
    assert "n/a" not in output
    assert output.count("6 skipped: ") == 1
    assert "`asv publish`" in output
    stored = repo.stored("*/*.kernelwatch")["cases"]["tiled_100_float64_cpu_numpy_block2_kindfloat32"]
    assert stored["axes"] == {"block": 2, "kind": "float32"}
    assert {name: each["unit"] for name, each in stored["metrics"].items()} == {
        "peak_memory": "bytes",
        "first_call": "seconds",
    }
    assert all(value > 0 for value in repo.values(commit, "Tiled.time_forward")[:3])
    repo.asv("publish")
    site = repo.folder / ".asv/html"
    assert [case["axes"]["block"] for case in data_of(site)["cases"]] == ["1", "2", "3"]
    assert data_of(site, "case-0")["series"][0]["metrics"]["first_call"][0] > 0


def test_more_memory_or_a_longer_first_call_fails_and_a_cold_cache_does_not(repo, tmp_path):
    repo.configure(CLASSES, threshold=0.5, gate_on=["peak_memory", "first_call"])
    repo.commit(KERNEL.format(""))
    repo.kernelwatch(
        "run", "--device", "cpu", "--iters", "1", TOY_CACHE=tmp_path
    )  # only base's cache is warm
    write(
        repo.folder / "toy/__init__.py",
        KERNEL.format("if block == 2: kept[0] = np.ones(25_000_000)\n        if block == 3: time.sleep(1)"),
    )
    repo.kernelwatch(
        "compare", "main", "--device", "cpu", "--save-csv", "../out.csv", expect=1, TOY_CACHE=tmp_path
    )
    cases = {case["axes"]["block"]: case for case in repo.report()["cases"]}
    assert [cases[block]["verdict"] for block in (1, 2, 3)] == ["unchanged", "slower", "slower"]
    assert "peak_memory" in cases[2]["reason"]
    assert cases[2]["head_value"] - cases[2]["base_value"] == pytest.approx(200e6, rel=0.05)
    assert "first_call" in cases[3]["reason"]
    with (tmp_path / "out.csv").open(newline="") as file:
        rows = {row["block"]: row for row in csv.DictReader(file)}
    assert float(rows["3"]["head_first_call"]) > 1


def test_memory_that_a_package_takes_as_the_suite_imports_it_fails_too(repo):
    repo.configure("import toy\ndef time_pause(): time.sleep(0.002)", threshold=0.5, gate_on=["peak_memory"])
    repo.commit(), repo.commit("TABLE = b'x' * 200_000_000")
    assert "peak_memory_at_import rose" in repo.asv("continuous", "HEAD", expect=1)
