"""`make gpu-check` with OpenCL in CUDA's place, in a copy of the checkout that has no .git."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.kernels.devices import ROOT, open_or_skip

ONLY = "layer|(device|oclgrind).(triad|planted)|cases.(l2_norm|rambo)|kinds.float64|timer|slowed"


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is absent: `apt install oclgrind`")
def test_a_rehearsal_goes_on_past_a_wrong_kernel_and_fails(tmp_path):
    open_or_skip("opencl/kernel")
    checkout, out = tmp_path / "checkout", tmp_path / "out"
    for folder in ("hooks", "kernels", "benchmarks", "scripts", "tests"):
        shutil.copytree(ROOT / folder, checkout / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("Makefile", "asv.conf.json", "constraints.txt"):
        shutil.copy(ROOT / name, checkout)
    source = checkout / "kernels/kernelzoo/applications/l2_norm/l2_norm.cl"
    source.write_text(source.read_text().replace("sqrt(", "2 * sqrt("))
    before = set(checkout.rglob("*"))

    command = [
        "make",
        "gpu-check",
        f"PYTHON={sys.executable}",
        f"ARGS=--rehearse --seconds 300 --only '{ONLY}'",
    ]
    done = subprocess.run(
        command, cwd=checkout, env=os.environ | {"OUT": str(out)}, capture_output=True, text=True
    )

    assert done.returncode != 0
    assert "NOT passed" in done.stdout, done.stderr
    jobs = {f"{job['step']} {job['job']}": job for job in json.loads((out / "records.json").read_text())}
    # Whether two timings agree on a busy machine is no matter for a test.
    assert [each["us"] for each in jobs.pop("timer beside the peer's")["data"]] == [
        20,
        200,
        1000,
        10000,
        100000,
    ]
    assert [bool(case["ratio"]) for case in jobs.pop("gate slowed commit")["data"]["cases"]] == [True, True]
    assert {name: job["status"] for name, job in jobs.items()} == {
        "device layer": "passed",
        "device triad opencl/kernel": "passed",
        "cases rambo opencl/kernel": "passed",
        "cases l2_norm opencl/kernel": "failed",
        "cases gemm kinds float64 opencl/kernel": "passed",
        "sanitizer oclgrind planted faults": "passed",
        "sanitizer oclgrind triad opencl/kernel": "passed",
    }
    assert "is wrong" in jobs["cases l2_norm opencl/kernel"]["detail"]
    assert (out / "summary.txt").read_text().splitlines()[0].endswith("NOT passed")
    assert set(checkout.rglob("*")) == before


@pytest.mark.slow
@pytest.mark.long
def test_the_jobs_for_pytorch_triton_and_jax_pass_on_their_stand_ins(tmp_path, libraries_python):
    flags = (
        f"--rehearse --seconds 3000 --libraries {libraries_python} --only '^libraries|is.kept|two.functions'"
    )
    command = ["make", "gpu-check", f"PYTHON={sys.executable}", f"ARGS={flags}"]
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | {"OUT": str(tmp_path)}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert {job["status"] for job in json.loads((tmp_path / "records.json").read_text())} == {"passed"}
