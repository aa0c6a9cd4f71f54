"""An output that does its work when it is read: that work is timed, or the output is refused."""

import time
from collections.abc import Mapping

import numpy as np
import pytest

import kernelwatch
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Checking, Plan, Sampling
from kernelwatch.model.sources import TIMING_CLASSES
from support.toys import Toy, toy
from support.trials import measure_here

SECONDS = 0.002
CASE = Case("toy.Lazy.time_it", 0, "toy", "cpu/numpy", "float64", "1", source=TIMING_CLASSES)
PLAN = Plan(
    sampling=Sampling(warmup=1, warmup_seconds=0, iters=3),
    checking=Checking(detects_memoisation=False, calls=0, seconds=0),
)


def work(x):
    time.sleep(SECONDS)
    return 2 * x


class Converts:
    def __init__(self, x):
        self.x, self.shape, self.dtype = x, x.shape, x.dtype

    def __array__(self, dtype=None, copy=None):
        return work(self.x)


class Describes:
    def __init__(self, x):
        self.x, self.shape, self.dtype = x, x.shape, x.dtype

    @property
    def __array_interface__(self):
        self.y = work(self.x)
        return self.y.__array_interface__


class Subclass(np.ndarray):
    def toarray(self):
        return work(np.asarray(self))


class Named(Mapping):
    def __init__(self, x):
        self.x = x

    def __getitem__(self, name):
        return work(self.x)

    def __iter__(self):
        return iter("y")

    def __len__(self):
        return 1


class Items(dict):
    def items(self):
        return [("y", work(self["y"]))]


class Listed(list):
    def __iter__(self):
        return iter([work(self[0])])


class Element:
    def __init__(self, x):
        self.x = x

    def __float__(self):
        return float(work(self.x))


LAZY = {
    "converts": Converts,
    "describes": Describes,
    "subclass": lambda x: x.view(Subclass),
    "mapping": Named,
    "dict": lambda x: Items(y=x),
    "list": lambda x: Listed([x]),
    "in a tuple": lambda x: (Converts(x),),
    "elements": lambda x: np.array([Element(each) for each in x]),
}


class Returns(Toy):
    def setup(self, device, dtype, size):
        kernelwatch.Benchmark.setup(self, device, dtype, size)
        self.x = self.input("x", self.draw)

    def time_it(self, *_):
        self.calls += 1
        return self.kernel(self.x)


@pytest.mark.parametrize("name", LAZY)
def test_a_timing_class_times_the_reading(name):
    found = measure_here(toy(Returns, kernel=lambda _, x: LAZY[name](x)), CASE, PLAN)
    assert found.status == "ok", found.reason
    assert min(found.timing.samples) >= SECONDS
    assert found.run_notes[-1].startswith("the time includes reading the ")


@pytest.mark.parametrize("name", LAZY)
def test_an_output_that_turns_lazy_after_its_first_check_is_refused(name):
    owner = toy(Returns, kernel=lambda self, x: LAZY[name](x) if self.calls > 1 else 2 * x)
    found = measure_here(owner, CASE, PLAN)
    assert found.status == "wrong"
    assert "that the timed call did not read" in found.reason


@pytest.mark.parametrize("wrap", [lambda y: y, lambda y: (y,), lambda y: {"y": y}, lambda y: float(y[0])])
def test_plain_outputs_are_left_alone(wrap):
    found = measure_here(toy(Returns, kernel=lambda _, x: wrap(2 * x)), CASE, PLAN)
    assert (found.status, found.check.notes + found.run_notes) == ("ok", [])


@pytest.mark.parametrize("name", ["converts", "mapping", "list", "in a tuple", "elements"])
def test_measure_times_the_reading(name):
    assert kernelwatch.measure(LAZY[name], (np.ones(1),)).seconds >= SECONDS
