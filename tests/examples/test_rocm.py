"""PyTorch's `cuda` cases on a machine with no NVIDIA driver."""

import json
import os
import subprocess

import pytest

from support.projects import ROOT, make_project, run_records

pytestmark = pytest.mark.slow

PRODUCT = """
class Product(Benchmark):
    params = (["cuda/torch"], ["float32"], ["32x32"])
    arrays, gradients, version, tolerance = "torch", ["x"], "1", 100

    def setup(self, *params):
        super().setup(*params)
        self.x = self.input("x", lambda rng: rng.normal(size=self.shape))

    def time_forward(self, *params):
        return self.x @ self.x

    def reference(self, x):
        return {"y": x @ x}

class RoundedGradient(Product):
    def time_forward(self, *params):
        y = self.x @ self.x
        y.register_hook(lambda upstream: upstream.half().float())  # as many bits as TF32 has
        return y
"""
OPENING = """
import json, os, torch
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.devices import open_device
for gpu, cuda, hip, library in json.loads(input()):
    os.environ.update(Options(cuda_uuid=gpu).as_environment())
    torch.version.cuda, torch.version.hip = cuda, hip
    try:
        open_device("cuda", library)
    except Exception as error:
        print(type(error).__name__, error)
"""


def test_a_rocm_build_runs_them_and_names_its_architecture(tmp_path, libraries_python):
    project = make_project(tmp_path / "project", PRODUCT)
    path = f"{ROOT}/scripts/gpu_check/simulated{os.pathsep}{ROOT}/hooks"
    flags = "-E", f"existing:{libraries_python}", "--iters", "3"
    result, records = run_records(project, *flags, KERNELWATCH_CALM_WAIT=0, PYTHONPATH=path)
    right, wrong = records["product 32x32"], records["rounded_gradient 32x32"]
    assert (right["status"], right["architecture"]) == ("ok", "AMD Instinct MI210 (gfx90a)"), right["reason"]
    assert "torch.hip=6.4.43482" in right["libraries"]
    assert wrong["status"] == "wrong" and wrong["reason"].startswith("grad_x is wrong")
    assert "TF32" in result.stdout and "torch.backends.cudnn.allow_tf32" in result.stdout


def test_a_library_that_cannot_use_the_machines_gpu_is_no_mere_skip(libraries_python):
    expected = {
        (None, None, None, "torch"): ("Skip", "install a build for CUDA or ROCm"),
        (None, None, "6.4", "torch"): ("Skip", "rocminfo"),
        (None, "13.0", None, "torch"): ("Skip", "nvidia-smi"),
        (None, None, None, "jax"): ("Skip", "JAX finds no GPU"),
        ("0", None, None, "jax"): ("Skip", "the GPU is AMD's"),
        ("0", None, None, "cupy"): ("Skip", "the GPU is AMD's"),
        ("0", "13.0", None, "torch"): ("BadInputError", "built for CUDA: install a build for ROCm"),
        ("0", None, "6.4", "torch"): ("BadInputError", "rocminfo"),
        ("GPU-a", None, "6.4", "torch"): ("BadInputError", "built for ROCm: install a build for CUDA"),
        ("GPU-a", None, None, "torch"): ("BadInputError", "built for the CPU alone"),
        ("GPU-a", None, None, "jax"): ("BadInputError", "JAX finds no GPU"),
    }
    variables = os.environ | {"PYTHONPATH": str(ROOT / "hooks"), "CUDA_VISIBLE_DEVICES": ""}
    command = [libraries_python, "-c", OPENING]
    done = subprocess.run(
        command, input=json.dumps(list(expected)), env=variables, capture_output=True, text=True
    )
    for line, (kind, advice) in zip(done.stdout.splitlines(), expected.values(), strict=True):
        assert line.startswith(kind) and advice in line
