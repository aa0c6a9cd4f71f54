"""Inputs and outputs that are trees, with NumPy's arrays. tests/libraries has PyTorch's and JAX's."""

from dataclasses import dataclass, replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pytest

from kernelwatch import Benchmark
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Checking, Plan, Sampling
from kernelwatch.model.probes import OWN_INPUT, PROBE_KINDS, Probe
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.worker.probes.prober import Prober
from kernelwatch.worker.sources.timing_classes.subject import ClassSubject
from support.trials import measure_here

BRIEF = Plan(sampling=Sampling(warmup=1, iters=3, warmup_seconds=0), checking=Checking(calls=2, seconds=0))


class Pair(NamedTuple):
    low: Any
    high: Any


@dataclass(frozen=True)
class State:
    count: Any
    moments: Any
    rate: float = 0.5
    label: str = "adam"


class Nested(Benchmark):
    tolerance = 2

    def setup(self, *params):
        super().setup(*params)
        self.x = self.input("x", lambda rng: rng.normal(size=self.shape))

    def time_it(self, *_):
        return type(self).kernel(self.x)

    def reference(self, x):
        return type(self).truth(x)


def outcome_of(base=Nested, plan=None, **members):
    case = Case("toy.Toy.time_it", 0, "toy", "cpu/numpy", "float32", "3x4", source=TIMING_CLASSES)
    return measure_here(type("Variant", (base,), members), case, plan)


# What the kernel returns, given its input and one leaf; the same for the reference; and that leaf's name.
FORMS = [
    (lambda x, z: (x, {"a": [x[0], z]}), lambda x, z: {"y": x, "s": {"a": [x[0], z]}}, "s.a[1]"),
    (lambda x, z: {"b": x, "a": z}, lambda x, z: {"s": {"a": z, "b": x}}, "s.a"),
    (lambda x, z: (x, State(3, z)), lambda x, z: (x, State(3, z)), "y1.moments"),
    (lambda x, z: State(3, z), lambda x, z: {"count": 3, "moments": z, "rate": 0.5}, "moments"),
    (lambda x, z: {"p": Pair(x, z)}, lambda x, z: {"p": {"high": z, "low": x}}, "p.high"),
    (lambda x, z: {"p": Pair(x, z)}, lambda x, z: {"p": (x, z)}, "p[1]"),
    (lambda x, z: Pair(x, z), lambda x, z: {"high": z, "low": x}, "high"),
    (lambda x, z: [x, z], lambda x, z: {"y": [x, z]}, "y[1]"),
    (lambda x, z: ([x, z], x), lambda x, z: {"y": [x, z], "w": x}, "y[1]"),
    (lambda x, z: {"n": [x.max(), z.max()]}, lambda x, z: {"n": [x.max(), z.max()]}, "n[1]"),
    (lambda x, z: SimpleNamespace(a=x, b=z), lambda x, z: {"a": x, "b": z}, "b"),
    (lambda x, z: z, lambda x, z: z, "y"),
    (lambda x, z: z, lambda x, z: {"y": list(z)}, "y"),  # a list of rows is still one array
]


@pytest.mark.parametrize(("kernel", "truth", "leaf"), FORMS)
def test_every_leaf_of_a_nested_output_is_checked(kernel, truth, leaf):
    members = {"truth": lambda x: truth(x, 2 * x)}
    right = outcome_of(kernel=lambda x: kernel(x, 2 * x), **members)
    assert (right.status, right.check.notes) == ("ok", [])
    assert outcome_of(kernel=lambda x: kernel(x, 3 * x), **members).reason.startswith(f"{leaf} is wrong")


class Opaque:
    def __init__(self, x):
        self.x = x


@pytest.mark.parametrize(
    ("kernel", "name"),
    [
        (lambda x: (2 * x, {"aux": -x}), "y1.aux"),
        (lambda x: {"y": 2 * x, "aux": [-x]}, "aux[0]"),
        (lambda x: (2 * x, Opaque(x)), "the Opaque at [1]"),
    ],
)
def test_a_leaf_that_the_reference_lacks_is_named(kernel, name):
    outcome = outcome_of(kernel=kernel, truth=lambda x: {"y": 2 * x})
    assert outcome.check.notes == [f"no reference returns {name}, so it is unchecked"]


def test_a_leaf_that_the_kernel_lacks_is_named():
    with pytest.raises(ValueError, match=r"gives s\.b, .* returns y, s\.a$"):
        outcome_of(kernel=lambda x: (x, {"a": x}), truth=lambda x: {"y": x, "s": {"a": x, "b": x}})


def test_without_a_reference_every_leaf_is_an_output():
    outcome = outcome_of(kernel=lambda x: (-x, State(1, [x + 1]), Opaque(x)), reference=None)
    assert "the Opaque at [2] is no tree, so it is unchecked" in outcome.check.notes
    assert list(outcome.check.outputs) == ["y0", "y1.count", "y1.moments[0]", "y1.rate"]


def test_the_tolerance_of_a_tree_holds_for_its_leaves():
    members = {"kernel": lambda x: {"s": Pair(x, x * 1.001)}, "truth": lambda x: {"s": Pair(x, x)}}
    assert outcome_of(tolerance={"s": 1e5}, **members).status == "ok"
    assert outcome_of(tolerance={"s": 1e5, "s.high": 2}, **members).status == "wrong"


def draw_state(rng):
    return State(np.int32(3), {"mu": rng.normal(size=4), "nu": Pair(rng.random(2), np.array(rng.random()))})


class Step(Benchmark):
    tolerance, increment = 2, 1

    def setup(self, *params):
        super().setup(*params)
        self.state = self.inout("state", draw_state)

    def time_it(self, *_):
        state, scalar = self.state, self.state.moments["nu"].high
        assert (state.count.shape, state.count.dtype, scalar.shape, scalar.dtype) == ((), "i4", (), "f4")
        assert (state.count, type(state.rate), state.label) == (3, float, "adam")
        state.count[...] += self.increment
        state.moments["mu"] *= state.rate

    def reference(self, state):
        assert state.moments["mu"].dtype == np.float64 and state.count.shape == ()
        moments = state.moments | {"mu": state.moments["mu"] * state.rate}
        return {"state": replace(state, count=state.count + 1, moments=moments)}


def test_a_tree_that_is_changed_in_place_is_restored_and_checked():
    assert outcome_of(Step, BRIEF).status == "ok"
    assert outcome_of(Step, increment=2).reason.startswith("state.count is wrong")


def test_a_tree_is_drawn_once_for_each_input_and_its_leaves_are_guarded():
    draws = []

    def setup(self, *params):
        Benchmark.setup(self, *params)
        self.x = self.input("x", lambda rng: draws.append(1) or [rng.random(3), rng.random(3)])

    members = {"setup": setup, "truth": lambda x: {"y": x[0] + x[1]}}
    assert outcome_of(kernel=lambda x: x[0] + x[1], **members).status == "ok" and len(draws) == 2
    spoiling = outcome_of(kernel=lambda x: np.add(x[0], x[1], out=x[1]), **members)
    assert spoiling.reason == "the kernel changed its input x[1]"


def test_a_lone_number_and_a_list_of_numbers_are_still_arrays():
    def setup(self, *params):
        Benchmark.setup(self, *params)
        self.x = self.input("x", lambda rng: [[rng.random(), 2.0], [3.0, 4.0]])
        assert self.x.shape == (2, 2) and self.input("a", lambda rng: rng.random()).shape == (1,)

    assert outcome_of(setup=setup, kernel=lambda x: -x, truth=lambda x: {"y": -x}).status == "ok"


def test_a_class_may_use_the_name_module_for_something_else():
    class Mixin:
        module = "numpy"

    def setup(self, *params):
        Nested.setup(self, *params)
        self.module = self.require(self.module)

    members = {"setup": setup, "time_it": lambda self, *_: self.module.abs(self.x), "truth": abs}
    assert outcome_of(type("Mixed", (Nested, Mixin), {}), **members).status == "ok"
    assert outcome_of(module="numpy", **members).status == "ok"


def prober_for(*names):
    """For a module that has these parameters, and adds up those that are not called `unused`."""

    class Sum(Nested):
        reference = None

        def setup(self, *params):
            super().setup(*params)
            self.net = self.module("net", lambda: {name: np.zeros(4) for name in names})

        def time_it(self, *_):
            return self.x + sum(each for name, each in self.net.items() if name != "unused")

    case = Case("toy.Toy.time_it", 0, "toy", "cpu/numpy", "float32", "3x4", probes=frozenset(PROBE_KINDS))
    return Prober(case, partial(ClassSubject, Sum, ["y"]), False)


@pytest.mark.parametrize(
    ("names", "outcome"),
    [(["b", "unused", "a"], ("ran", True)), (["a"], ("ran", False)), (["a", "c"], ("void", False))],
)
def test_a_module_that_gains_or_loses_a_parameter_is_still_compared(tmp_path, names, outcome):
    probe = Probe(OWN_INPUT, "3x4")
    prober_for("a", "b").run(probe, tmp_path / "base", None)
    run = prober_for(*names).run(probe, tmp_path / "head", tmp_path / "base")
    assert (run.status, run.agrees) == outcome


def test_parameters_get_no_strides_and_no_extreme_values():
    probes = prober_for("a", "b").survey(Probe(OWN_INPUT, "3x4")).probes
    assert {each.change for each in probes if "net.a" in each.arrays} == {"zero", "constant", "negative"}
