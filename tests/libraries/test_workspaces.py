"""PyTorch takes a workspace from its allocator at a thread's first product on a stream, and keeps it."""

from contextlib import contextmanager

import pytest
import torch

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import PEAK_DEVICE_MEMORY
from kernelwatch.model.plan import Plan
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.worker.devices import open_device
from kernelwatch.worker.seeding import seed_generators
from kernelwatch.worker.sources.timing_classes.open_case import OpenClassCase
from libraries import torch_classes as t

WORKSPACE, OWN = 32 * 2**20, 5 * 2**20
GUARD_ZONES = 2 * 2**14  # of the input, which the harness takes off
allocated = {}


class Cuda(str):
    """The CPU, which passes for a GPU when its type is asked."""

    type = "cuda"


@pytest.fixture(autouse=True)
def cuda_allocator(monkeypatch):
    allocated.clear()
    streams = ["default"]

    def taking(name, function):
        def call(*arguments):
            is_autograds = torch._C._current_graph_task_id() != -1  # on a GPU, that is another thread
            allocated[name, is_autograds, streams[-1]] = WORKSPACE
            return function(*arguments)

        return call

    @contextmanager
    def on(stream):
        streams.append(stream)
        yield
        streams.pop()

    for owner, name in [(torch, "mm"), (torch.nn.functional, "linear"), (torch.nn.functional, "conv2d")]:
        monkeypatch.setattr(owner, name, taking(name, getattr(owner, name)))
    for name in ("memory_allocated", "max_memory_allocated", "reset_peak_memory_stats", "empty_cache"):
        monkeypatch.setattr(torch.cuda, name, lambda: sum(allocated.values()))
    monkeypatch.setattr(torch.cuda, "Stream", object)
    monkeypatch.setattr(torch.cuda, "stream", on)
    monkeypatch.setattr(open_device("cpu", "torch").arrays, "_place", Cuda("cpu"))


def multiply(_=None):
    torch.mm(torch.ones(2, 2), torch.ones(2, 2))
    torch.nn.functional.linear(torch.ones(2, 2), torch.ones(2, 2), torch.ones(2))


@pytest.mark.parametrize("first_product", ["import", "setup", "call"])
def test_a_case_is_charged_for_its_own_memory_alone(first_product):
    class Multiplies(t.Strided):
        def setup(self, *params):
            assert first_product == "import" or not allocated  # it can still configure cuBLAS
            super().setup(*params)
            allocated["own"] = OWN
            if first_product == "setup":
                multiply()

        def time_forward(self, *params):
            multiply()
            (result := torch.ones((), requires_grad=True).clone()).register_hook(multiply)
            result.backward()
            return super().time_forward(*params)

    if first_product == "import":
        multiply()
    case = Case(
        "toy.Toy.time_forward", 0, "toy", Multiplies.params[0][0], "float32", "16x24", source=TIMING_CLASSES
    )
    seed_generators()  # as the setup does
    random_state = torch.get_rng_state()
    found = OpenClassCase(Multiplies, case, Plan(), [PEAK_DEVICE_MEMORY], None).close()
    assert found.metrics[PEAK_DEVICE_MEMORY].value == OWN - GUARD_ZONES
    assert torch.equal(random_state, torch.get_rng_state())
