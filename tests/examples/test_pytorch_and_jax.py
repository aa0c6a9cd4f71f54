"""The manual's examples, with the real libraries on the CPU."""

import json

import pytest

from kernelwatch.model.reasons import INTERPRETED_REASON
from support.projects import ROOT, write

pytestmark = pytest.mark.slow


def judged(repo, python, *selection):
    repo.commit_all()
    repo.git("apply", "bad-commit.patch")
    options = ["-E", f"existing:{python}", "--threshold", "0.2"]  # which noise does not leave open for long
    repo.kernelwatch("compare", "main", *options, *selection, expect=1)
    return {case["name"]: case for case in repo.report()["cases"] if "_cpu_" in case["name"]}


def test_pytorch_with_triton(example, libraries_python):
    cases = judged(example("pytorch"), libraries_python, "--dtype", "float32")
    assert cases["rms_norm_16x4000_float32_cpu_torch"]["verdict"] == "slower"
    assert cases["rms_norm_16x4000_float32_cpu_torch_backward"]["verdict"] not in ("wrong", "failed")
    wrong, checked = (cases[f"rms_norm_16x4000_float32_cpu_triton{each}"] for each in ("_backward", ""))
    assert wrong["verdict"] == "wrong" and "grad_x is wrong" in wrong["reason"]
    assert checked["ratio"] is None and INTERPRETED_REASON in checked["reason"]


def test_jax(example, libraries_python):
    cases = judged(example("jax"), libraries_python)
    assert {name: case["verdict"] for name, case in cases.items()} == {
        "attention_256x64_float32_cpu_jax": "slower",
        "attention_256x64_float32_cpu_jax_backward": "wrong",
    }


@pytest.mark.parametrize(("library", "flag"), [("torch", "torch.threads"), ("jax", "jax_enable_x64")])
def test_the_class_that_init_writes_runs(repo, libraries_python, library, flag):
    write(repo.folder / "pyproject.toml", '[project]\nname = "toy"\n')
    write(repo.folder / "toy/__init__.py", f"import {library}\n")
    repo.kernelwatch("init")
    arguments = ("-E", f"existing:{libraries_python}", "--iters", "2", "--save-json", "out.json")
    repo.kernelwatch("run", *arguments, KERNELWATCH_THREADS=3)
    records = [each for each in json.loads((repo.folder / "out.json").read_text()) if each["status"] == "ok"]
    assert len(records) >= 2 and all(each["bwd_ms"] and flag in str(each["libraries"]) for each in records)


def test_a_whole_class_with_both_passes_is_short():
    assert len((ROOT / "examples/pytorch/benchmarks/rms_norm.py").read_text().splitlines()) <= 25
