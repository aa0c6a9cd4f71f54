"""GEMM suites through the commands: the shipped files, and a user's own with the wheel."""

import json
import subprocess
import sys
import zipfile

import pytest
import yaml

from support.projects import ROOT, kernelwatch, write
from tests.kernels.gemm.running import entry

pytestmark = [pytest.mark.slow, pytest.mark.long]

QUICK = ["--device", "cpu/numpy", "--iters", "1", "--save-json"]


def test_the_shipped_files_run_and_the_exhaustive_one_only_when_asked(tmp_path):
    result = kernelwatch(ROOT, "run", "--tags", "gemm_suite", *QUICK, tmp_path / "out.json")
    assert result.returncode == 0, result.stdout + result.stderr
    records = json.loads((tmp_path / "out.json").read_text())
    assert {(record["name"].partition(".")[0], record["status"]) for record in records} == {
        ("gemm_f32_basic", "ok"),
        ("gemm_mixed", "ok"),
    }
    listing = kernelwatch(ROOT, "list", "--preset", "exhaustive", "--device", "cpu/numpy").stdout
    assert sum(line.startswith("gemm_f32_exhaustive.") for line in listing.splitlines()) == 1296


def test_the_wheel_runs_a_file_in_another_project_up_to_the_cap(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", tmp_path, ROOT], check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    project = tmp_path / "mine"
    write(project / "pyproject.toml", '[project]\nname = "mine"')
    subprocess.run(["git", "init", "-q"], cwd=project, check=True)

    def run(*arguments, **variables):
        return kernelwatch(project, *arguments, PYTHONPATH=tmp_path / "site", **variables)

    def outcomes(*flags):
        result = run("suite", "own.yaml", *flags, *QUICK, "out.json", KERNELWATCH_MAX_GFLOP=1e-4)
        assert result.returncode == 0, result.stdout + result.stderr
        return [(each["status"], each["reason"]) for each in json.loads((project / "out.json").read_text())]

    assert run("init").returncode == 0
    write(project / "own.yaml", yaml.safe_dump({"gemm_tests": [entry(m=[7, 7, 0, 100])]}))
    invalid = ("skipped", "m is 0; it must be positive")
    capped = ("skipped", "a call takes 0.000518 GFLOP, and max_gflop is 0.0001")
    assert outcomes() == [("ok", None), invalid, capped]
    assert outcomes("--max-gflop", "inf") == [("ok", None), invalid, ("ok", None)]

    (project / "own.yaml").rename(project / "benchmarks/suites/own.yaml")
    refusal = run("list")
    assert (refusal.returncode, "run it with `kernelwatch suite`" in refusal.stderr) == (2, True)
