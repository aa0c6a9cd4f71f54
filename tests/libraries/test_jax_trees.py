"""JAX's trees, keys and donated arrays."""

from dataclasses import dataclass
from functools import partial
from statistics import median
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import kernelwatch
from kernelwatch import Benchmark
from libraries import jax_classes
from libraries.running import BRIEF, measured


@jax.tree_util.register_pytree_node_class
class Dense:
    def __init__(self, weight, bias):
        self.weight, self.bias = weight, bias

    def tree_flatten(self):
        return (self.weight, self.bias), None

    @classmethod
    def tree_unflatten(cls, _, children):
        return cls(*children)


@dataclass
class Plain:
    dense: Dense
    order: object


class Layer(Benchmark):
    params = (["cpu/jax"], ["float32"], ["16x24"])
    arrays, gradients, leak = "jax", ["net"], 0

    def setup(self, *params):
        super().setup(*params)
        self.net = self.module("net", lambda: Plain(Dense(jnp.zeros((24, 8)), jnp.zeros(8)), jnp.arange(8)))
        self.x = self.input("x", lambda rng: rng.normal(size=self.shape))

    def time_forward(self, *params):
        bias = self.net.dense.bias
        bias += self.leak * (bias - jax.lax.stop_gradient(bias))
        return {"out": [(self.x @ self.net.dense.weight + bias)[:, self.net.order]]}

    def reference(self, x, net):
        return {"out": [x @ net.dense.weight + net.dense.bias]}


def test_a_tree_of_parameters_has_its_gradients_checked():
    assert measured(Layer).status == measured(Layer, "time_backward", BRIEF).status == "ok"
    leaking = type("Leaking", (Layer,), {"leak": 0.01})
    assert measured(leaking, "time_backward").reason.startswith("grad_net.dense[1] is wrong")


@partial(jax.jit, donate_argnums=(0, 1))
def advance(state, total):
    key, _ = jax.random.split(state["key"])
    return {"key": key, "x": state["x"] + jax.random.bernoulli(key, 0.5, state["x"].shape)}, total + 1


class Donating(Benchmark):
    params = (["cpu/jax"], ["float32"], ["16x24"])
    arrays, tolerance = "jax", 1

    def setup(self, *params):
        super().setup(*params)
        self.state = self.inout("state", self.draw)
        self.total = jnp.zeros(3)  # which is no input
        self.launch = partial(advance, self.state, self.total)

    def draw(self, rng):
        return {"key": jax.random.key(rng.integers(99)), "x": rng.normal(size=self.shape)}

    def time_forward(self, *params):
        return self.launch()

    def time_rebinding(self, *params):
        self.state, self.total = advance(self.state, self.total)
        return self.state, self.total

    def reference(self, state):
        key, _ = jax.random.split(state["key"])
        mask = jax.random.bernoulli(key, np.float32(0.5), state["x"].shape)
        return {"state": {"key": key, "x": state["x"] + mask}, "total": np.ones(3)}


@pytest.mark.parametrize("method", ["time_forward", "time_rebinding"])
def test_donated_arrays_are_renewed_without_compiling_again(method):
    outcome = measured(Donating, method, BRIEF)
    assert (outcome.status, outcome.reason, outcome.notes, outcome.timing.number) == ("ok", None, [], 1)


def test_a_forward_pass_that_donates_can_be_differentiated():
    kernel = staticmethod(jax.jit(lambda x: x * x, donate_argnums=0))
    assert (
        measured(type("Square", (jax_classes.Gradient,), {"kernel": kernel}), "time_backward").status == "ok"
    )


def test_arrays_in_a_plain_dataclass_are_waited_for():
    class Hidden(jax_classes.Dispatches):
        def time_forward(self, *params):
            return Plain(None, self.kernel(self.x))

        def reference(self, x):
            return {"order": 2 * x}

    hidden, waits = (
        median(measured(each, plan=BRIEF).timing.samples) for each in (Hidden, jax_classes.Waits)
    )
    assert hidden > waits / 10


def test_measure_and_compare_leave_donated_arrays_alive():
    double, triple = (jax.jit(partial(jax.tree.map, lambda x, n=n: n * x), donate_argnums=0) for n in (2, 3))
    tree, holder = Dense(jnp.arange(1000.0), jnp.asarray(1.0)), SimpleNamespace(x=jnp.arange(9.0))
    assert kernelwatch.compare(double, triple, (tree,), threshold=0.9).verdict == "wrong"
    assert not kernelwatch.measure(lambda: double(holder.x)).notes
    assert np.array_equal(tree.weight, np.arange(1000)) and np.array_equal(holder.x, np.arange(9))
    assert tree.bias.weak_type
