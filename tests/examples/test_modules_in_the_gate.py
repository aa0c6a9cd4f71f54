"""Backward passes with no reference, tolerance or version, which the gate holds to base's."""

import pytest

from support.projects import write

CLASSES = """
    class Block(Benchmark):
        params = (["cpu/torch"], ["float32"], ["6x5"])
        arrays, gradients = "torch", ["x", "net"]
        def setup(self, *params):
            super().setup(*params)
            kind = getattr(self.require("toy"), type(self).__name__)
            self.net = self.module("net", lambda: kind(self.shape[1]))
            self.x = self.input("x", lambda rng: rng.normal(size=self.shape))
        def time_forward(self, *params):
            return self.net(self.x)

    class Scale(Block):
        pass
"""
KERNELS = """
import torch
from torch import nn

class Block(nn.Module):
    def __init__(self, width):
        super().__init__()
        torch.rand(1 + IS_HEAD)
        self.linear, self.norm = nn.Linear(width, 4), nn.BatchNorm1d(4)
    def forward(self, x):
        return self.norm(x @ self.linear.weight.T + self.linear.bias if IS_HEAD else self.linear(x))

class Times(torch.autograd.Function):
    @staticmethod
    def forward(context, x, weight):
        context.save_for_backward(x, weight)
        return x * weight
    @staticmethod
    def backward(context, grad):
        x, weight = context.saved_tensors
        if IS_HEAD:  # as a kernel does that is given only the address
            grad = grad.as_strided(grad.shape, (grad.shape[1], 1))
        return grad * weight, (grad * x).sum(0)

class Scale(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(width))
    def forward(self, x):
        return Times.apply(x, self.weight)
"""


@pytest.mark.slow
def test_a_rewritten_module_passes_and_one_that_ignores_its_upstream_strides_fails(repo, libraries_python):
    repo.configure(CLASSES, probes=True)
    repo.commit(f"IS_HEAD = False{KERNELS}")
    write(repo.folder / "toy/__init__.py", f"IS_HEAD = True{KERNELS}")
    options = "-E", f"existing:{libraries_python}", "--threshold", "0.9", "--bench", "backward"
    repo.kernelwatch("compare", "main", *options, expect=1)
    block, scale = sorted(repo.report()["cases"], key=lambda case: case["name"])
    assert block["verdict"] in ("unchanged", "inconclusive", "slower", "faster"), block["reason"]
    assert (scale["verdict"], scale["probe"]["kind"]) == ("wrong", "strides")
    assert "grad_y" in scale["probe"]["text"]
