"""PyTorch's modules and optimisers as a case's operands."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from kernelwatch import Benchmark
from kernelwatch.worker.sources.timing_classes.open_case import set_up
from libraries.running import BRIEF, measured


class Net(Benchmark):
    params = (["cpu/torch"], ["float32"], ["16x24"])
    arrays, gradients = "torch", ["x", "net"]

    def setup(self, *params):
        super().setup(*params)
        self.net = self.module("net", type(self).build)
        self.x = self.input("x", lambda rng: rng.normal(size=self.shape))

    def time_forward(self, *params):
        return self.net(self.x)

    def reference(self, x, net):
        return {"y": net(x)}


def variant(base=Net, **members):
    return type("Variant", (base,), members)


def inputs_of(build, dtype="float32"):
    benchmark = variant(build=build)()
    set_up(benchmark, "time_forward", ("cpu/torch", dtype, "16x24"))
    return benchmark.net, benchmark._operands.host_inputs


def normalised():
    return nn.Sequential(nn.Linear(24, 8), nn.BatchNorm1d(8), nn.Tanh())


def tied(through_memory=False):
    net = nn.Sequential(nn.Linear(24, 24), nn.Linear(24, 24))
    if through_memory:
        net[1].weight.data = net[0].weight.data
    else:
        net[1].weight = net[0].weight
    net[0].bias.requires_grad_(False)
    return net


class Tables(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(24, dtype=torch.complex64))
        self.register_buffer("sines", torch.arange(24.0).sin())
        self.register_buffer("features", torch.randn(24))
        self.register_buffer("average", torch.zeros(24))
        self.register_buffer("cache", None, persistent=False)

    def forward(self, x):
        self.average = 0.9 * self.average + 0.1 * x.detach().mean(0)  # another tensor takes its place
        return (x * self.weight).imag * self.sines + self.features + self.average


MODULES = {
    "normalised": normalised,  # the first bias has a gradient of zero
    "evaluating": lambda: normalised().eval(),
    "tied and frozen": tied,
    "lazy": lambda: nn.Sequential(nn.LazyLinear(8), nn.LazyBatchNorm1d()),
    "tables": Tables,
    "recurrent": lambda: nn.LSTM(24, 4),
    "parametrised": lambda: nn.utils.parametrizations.weight_norm(nn.Linear(24, 8)),
}


@pytest.mark.parametrize("method", ["time_forward", "time_backward"])
@pytest.mark.parametrize("build", MODULES.values(), ids=MODULES)
def test_a_module_agrees_with_its_float64_copy(build, method):
    outcome = measured(variant(build=build, reference=lambda self, x, net: net(x)), method, BRIEF)
    assert (outcome.status, outcome.reason, outcome.check.notes) == ("ok", None, [])
    assert 0 < outcome.check.error < 1e-4


class Layers(nn.Module):
    def __init__(self, order, fill):
        super().__init__()
        for name in order:
            self.add_module(name, nn.Linear(24, 24))
            self.register_buffer(f"random_{name}", torch.randn(3))
        self.b.weight = self.a.weight
        nn.init.constant_(self.a.weight, fill)


def test_values_follow_from_names_and_shapes_and_none_is_constant():
    (_, base), (_, head) = inputs_of(lambda: Layers("ab", 0)), inputs_of(lambda: Layers("ba", 1))
    assert base.keys() == head.keys() >= {"net.a.weight", "net.b.bias", "net.random_a"}
    assert all(np.array_equal(base[name], head[name]) and base[name].std() > 0 for name in base)


def test_ties_layouts_and_tables_are_kept():
    net, _ = inputs_of(lambda: tied(through_memory=True))
    assert net[0].weight.data_ptr() == net[1].weight.data_ptr()
    net, _ = inputs_of(lambda: nn.Conv2d(3, 8, 3).to(memory_format=torch.channels_last), "bfloat16")
    assert net.weight.is_contiguous(memory_format=torch.channels_last) and net.weight.dtype == torch.bfloat16
    net, inputs = inputs_of(Tables)
    assert torch.equal(net.sines, torch.arange(24.0).sin()) and "net.sines" not in inputs


class _WrongBias(torch.autograd.Function):
    @staticmethod
    def forward(context, y, bias):
        return y + bias

    @staticmethod
    def backward(context, grad):
        return grad, grad[1:].sum(0)


def with_a_kernel(kernel, build=lambda: nn.Linear(24, 8)):
    return variant(build=build, time_forward=lambda self, *_: kernel(self.net, self.x))


def test_a_wrong_gradient_of_a_parameter_is_named():
    owner = with_a_kernel(lambda net, x: _WrongBias.apply(x @ net.weight.T, net.bias))
    assert measured(owner).status == "ok"
    assert measured(owner, "time_backward").reason.startswith("grad_net.bias is wrong")


def test_running_statistics_that_are_not_updated_are_wrong():
    def kernel(net, x):
        return functional.batch_norm(x, None, None, net.weight, net.bias, training=True)

    assert measured(with_a_kernel(kernel, lambda: nn.BatchNorm1d(24))).reason.startswith(
        "net.running_mean is"
    )


def test_a_forward_pass_must_not_change_its_parameters():
    owner = with_a_kernel(lambda net, x: (net(x), net.bias.data.zero_())[0])
    assert measured(owner).reason == "the kernel changed its input net.bias"


def test_a_setup_may_move_a_module_but_not_change_it():
    def after(change):
        def setup(self, *params):
            Net.setup(self, *params)
            change(self.net)

        return variant(setup=setup, build=normalised)

    assert measured(after(lambda net: net.double().float()), plan=BRIEF).status == "ok"
    with pytest.raises(ValueError, match=r"the setup changed net\.0\.bias"):
        measured(after(lambda net: nn.init.zeros_(net[0].bias)))


def test_gradients_that_the_method_accumulates_are_outputs():
    def backward(net, x):
        net(x).square().sum().backward()

    owner = variant(with_a_kernel(backward), reference=lambda self, x, net: backward(net, x))
    outcome = measured(owner, plan=BRIEF)
    assert (outcome.status, sorted(outcome.check.outputs)) == ("ok", ["net.bias.grad", "net.weight.grad"])


class Step(Benchmark):
    params = (["cpu/torch"], ["float32"], ["16x24"])
    arrays = "torch"

    def setup(self, *params):
        super().setup(*params)
        self.optimiser = self.module("optimiser", lambda: type(self).build(self.weights))

    @property
    def weights(self):
        return self.module("net", lambda: nn.Linear(24, 8)).parameters()

    def time_forward(self, *params):
        self.optimiser.step()

    def reference(self, optimiser):
        optimiser.step()


class Rebinding(torch.optim.Optimizer):
    """It replaces its tensors, and counts in Python."""

    def __init__(self, parameters):
        super().__init__(parameters, {})

    def step(self):
        for each in self.param_groups[0]["params"]:
            state = self.state[each]
            state["count"], state["v"] = state.get("count", 0) + 1, state.get("v", 0) + each.grad**2
            each.data = each.data - each.grad / state["v"].sqrt() / state["count"]


OPTIMISERS = {
    "adam": lambda weights: torch.optim.Adam(weights, 0.1, amsgrad=True, foreach=True),
    "nesterov": lambda weights: torch.optim.SGD(weights, 0.1, 0.9, nesterov=True, foreach=True),
    "centred": lambda weights: torch.optim.RMSprop(weights, centered=True, momentum=0.5),
    "rebinding": Rebinding,
}


@pytest.mark.parametrize("build", OPTIMISERS.values(), ids=OPTIMISERS)
def test_every_step_starts_from_the_same_state(build):
    outcome = measured(variant(Step, build=build), plan=BRIEF)
    assert (outcome.status, outcome.reason, outcome.check.notes) == ("ok", None, [])


def test_a_wrong_decay_rate_shows_on_parameters_from_inout():
    def reference(self, optimiser):
        optimiser.param_groups[0]["betas"] = 0.8, 0.999
        optimiser.step()

    weights = property(lambda self: self.inout("w", lambda rng: [rng.normal(size=8), rng.normal(size=8)]))
    owner = variant(Step, build=OPTIMISERS["adam"], weights=weights)
    assert measured(owner, plan=BRIEF).status == "ok"
    assert measured(variant(owner, reference=reference)).reason.startswith("w[0] is wrong")


@pytest.mark.parametrize("in_the_method", [False, True])
def test_an_optimiser_in_an_attribute_is_restored_too(in_the_method):
    class Training(Net):
        build, reference = normalised, None

        def setup(self, *params):
            super().setup(*params)
            self.optimiser = torch.optim.Adam(self.net.parameters())

        def before_forward(self):
            if not in_the_method:
                self.net(self.x).sum().backward()

        def time_forward(self, *params):
            if in_the_method:
                self.net(self.x).sum().backward()
            self.optimiser.step()

    outcome = measured(Training, plan=BRIEF)
    assert (outcome.status, outcome.check.variation) == ("ok", 0)
    assert {"net.0.weight", "optimiser.net.0.weight.exp_avg"} <= set(outcome.check.outputs)
