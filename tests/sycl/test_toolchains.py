"""The SYCL variants, on Intel's CPU runtime, in the two toolchains of asv.conf.json."""

import json
import os
import subprocess
import sys

import pytest

from kernelwatch.records.csv_reader import read_rows
from support.projects import ROOT
from tests.kernels.problems import WORKLOADS

TOOLCHAINS = json.loads((ROOT / "asv.conf.json").read_text())["kernelwatch"]["toolchains"]
pytestmark = [pytest.mark.sycl, pytest.mark.parametrize("toolchain", TOOLCHAINS)]

PRINT_INTERPRETER = """
import json, pathlib
from kernelwatch.cli.working_tree import open_side
from kernelwatch.config.project import find_project
with open_side(find_project(pathlib.Path.cwd()), []) as side:
    variables = side.interpreter.variables_for("sycl", side.options)
    paths = {key: variables[key] for key in ("PYTHONPATH", "LD_LIBRARY_PATH")}
    print(json.dumps([side.interpreter.python, paths]))
"""


def run(*command, **variables):
    result = subprocess.run(command, cwd=ROOT, env=os.environ | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-8000:] + result.stderr[-8000:]
    return result.stdout


def test_every_case_is_right_and_timed_by_events(toolchain, tmp_path):
    saved = tmp_path / "times.csv"
    command = [sys.executable, "-m", "kernelwatch", "run", "--iters", "3", "--save-csv", saved]
    run(*command, KERNELWATCH_TOOLCHAIN=toolchain)
    rows, devices = read_rows(saved), TOOLCHAINS[toolchain]["devices"]
    expected = {
        (name, each) for name, workload in WORKLOADS.items() for each in workload.variants if each in devices
    }
    assert {(row["workload"], f"sycl/{row['variant']}") for row in rows} == expected
    assert {row["status"] for row in rows} == {"ok"}
    # On a busy machine, some cases are rightly left to the host's clock.
    assert {f"sycl/{row['variant']}" for row in rows if row["timer"] == "events"} == set(devices)


def test_the_kernels_own_tests_pass(toolchain):
    printed = run(sys.executable, "-c", PRINT_INTERPRETER, KERNELWATCH_TOOLCHAIN=toolchain)
    python, variables = json.loads(printed.splitlines()[-1])
    pins = TOOLCHAINS[toolchain]["constraints"]
    run(python, "-m", "pip", "install", "--constraint", pins, "pytest", "scikit-learn")
    chosen = " or ".join(TOOLCHAINS[toolchain]["devices"])
    files = ["tests/kernels/applications", "tests/kernels/test_variants.py", "tests/sycl/test_device.py"]
    files.append("tests/kernels/test_overlap.py")
    files.append("--ignore=tests/kernels/applications/test_spectrum.py")  # it imports Numba
    arguments = ["--noconftest", "-q", "-m", "", "-k", chosen, *files]
    summary = run(python, "-m", "pytest", *arguments, **variables, REQUIRED_KINDS="sycl").splitlines()[-1]
    assert "passed" in summary
    assert "skipped" not in summary


def test_asv_stores_its_results_as_a_series_of_their_own(toolchain, tmp_path):
    config = json.loads((ROOT / "asv.conf.json").read_text()) | {"results_dir": str(tmp_path)}
    path = ROOT / f"asv.{toolchain}.test.json"  # asv works from its configuration's folder
    path.write_text(json.dumps(config))
    try:
        command = [sys.executable, "-m", "asv", "run", "HEAD", "--config", path, "--bench", "L2Norm"]
        run(*command, KERNELWATCH_TOOLCHAIN=toolchain)
    finally:
        path.unlink()
    (result,) = tmp_path.glob(f"*/*TOOLCHAIN{toolchain}.json")
    times = json.loads(result.read_text())["results"]["applications.elementwise.L2Norm.time_l2_norm"][0]
    assert sum(time is not None and time > 0 for time in times) == 2 * len(TOOLCHAINS[toolchain]["devices"])
