"""What a timing class may rely on, in this process."""

import sys
import time

import numpy as np
import pytest

from kernelwatch import Benchmark, Cost
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Plan, Sampling
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.model.worker_options import Options
from support.trials import measure_here

BRIEF = Plan(sampling=Sampling(warmup=1, iters=5, warmup_seconds=0))


class Double(Benchmark):
    tolerance = 1

    def setup(self, device, dtype, size):
        super().setup(device, dtype, size)
        self.x = self.input("x", lambda rng: rng.random(self.shape))
        self.y = self.output("y", self.shape)

    def time_it(self, *_):
        np.multiply(self.x, 2, out=self.y)

    def reference(self, x):
        return {"y": 2 * x}

    def cost(self):
        return Cost(flops=self.shape[0], bytes=16 * self.shape[0])


def outcome_of(owner, sampling=BRIEF, device="cpu/numpy", size="1000", method="time_it"):
    return measure_here(
        owner,
        Case(f"toy.Toy.{method}", 0, "toy", device, "float64", size, source=TIMING_CLASSES),
        sampling,
        None,
    )


def variant(**members):
    return type("Variant", (Double,), members)


@pytest.mark.parametrize("cold_cache", [False, True])
def test_compiling_is_shown_apart_from_running(cold_cache):
    class Jit(Double):
        compiled = False

        def time_it(self, *_):
            time.sleep(0.001 if self.compiled else 2)
            self.compiled = True
            super().time_it()

    outcome = outcome_of(Jit, Plan(sampling=Sampling(cold_cache=cold_cache)))
    assert 0.001 <= outcome.timing.median < 0.1
    assert outcome.compile_seconds > 1.9


@pytest.mark.parametrize("cold_cache", [False, True])
def test_an_in_place_sort_always_sees_unsorted_input(cold_cache):
    already_sorted = []

    class Sort(Double):
        def setup(self, device, dtype, size):
            Benchmark.setup(self, device, dtype, size)
            self.x = self.inout("x", lambda rng: rng.random(self.shape))

        def time_it(self, *_):
            already_sorted.append(bool(np.all(np.diff(self.x) >= 0)))
            self.x.sort()

        def reference(self, x):
            return {"x": np.sort(x)}

    assert outcome_of(Sort, Plan(sampling=Sampling(cold_cache=cold_cache))).status == "ok"
    assert len(already_sorted) > 20
    assert not any(already_sorted)


def test_a_kernel_that_works_only_on_poisoned_output_is_wrong():
    lazy = variant(time_it=lambda self, *_: np.isnan(self.y[0]) and Double.time_it(self))
    assert outcome_of(lazy, None).reason.startswith("on a second input, y is wrong")
    assert outcome_of(lazy).status == "wrong"


def test_an_input_changed_during_the_timing_is_noticed():
    class Late(Double):
        calls = 0

        def time_it(self, *_):
            super().time_it()
            self.calls += 1
            self.x[0] += self.calls == 3

    outcome = outcome_of(Late)
    assert (outcome.status, outcome.reason, outcome.timing) == (
        "wrong",
        "the kernel changed its input x",
        None,
    )


def test_integers_are_exact_whatever_the_tolerance():
    class Count(Double):
        tolerance = 1e15

        def setup(self, device, dtype, size):
            Benchmark.setup(self, device, dtype, size)
            self.x = self.input("x", lambda rng: rng.integers(10**6, size=self.shape))
            self.y = self.output("y", self.shape, np.int64)

        def time_it(self, *_):
            self.y[:] = 2 * self.x + self.offset

    assert outcome_of(type("Right", (Count,), {"offset": 0})).status == "ok"
    assert outcome_of(type("Wrong", (Count,), {"offset": 1})).status == "wrong"


def test_each_method_may_have_its_own_reference_and_cost():
    class Twins(Double):
        def time_backward(self, *_):
            np.multiply(self.x, 3, out=self.y)

        def reference_backward(self, x):
            return {"y": 3 * x}

        def cost_backward(self):
            return Cost(flops=7, bytes=7)

    assert outcome_of(Twins, method="time_backward").cost.flops == 7
    assert outcome_of(Twins).cost.flops == 1000


def constant_setup(self, device, dtype, size):
    Benchmark.setup(self, device, dtype, size)
    self.x, self.y = self.input("x", lambda rng: np.ones(self.shape)), self.output("y", self.shape)


def setup_with_extra_output(self, *params):
    Double.setup(self, *params)
    self.output("z", 3)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"reference": lambda self, x: {}}, "must return a dict"),
        ({"reference": lambda self, x: 2 * x}, "must return a dict"),
        ({"setup": setup_with_extra_output}, "must return a dict"),
        ({"tolerance": 1e17}, "would let zeros pass"),
        ({"tolerance": float("nan")}, "would let zeros pass"),
        ({"setup": constant_setup}, "no input is drawn"),
        ({"setup": lambda self, *_: None}, "must first call"),
    ],
)
def test_a_check_that_could_not_fail_is_refused(members, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        outcome_of(variant(**members))


def test_a_case_too_large_is_skipped_before_it_allocates(monkeypatch):
    monkeypatch.setenv(*Options(memory_bytes=10**9).as_environment().popitem())
    outcome = outcome_of(Double, size=str(10**13))
    assert outcome.status == "skipped"
    assert "1 GB is free" in outcome.reason


def test_an_absent_workload_is_a_skip_and_a_broken_one_a_failure(tmp_path, monkeypatch):
    (tmp_path / "toyzoo").mkdir()
    (tmp_path / "toyzoo/__init__.py").touch()
    (tmp_path / "toyzoo/broken.py").write_text("import toyzoo.typo")
    monkeypatch.syspath_prepend(tmp_path)

    def needing(module):
        return outcome_of(variant(setup=lambda self, *_: self.require(module)))

    assert needing("toyzoo.family.new").reason == "this commit has no toyzoo.family.new"
    for module in ("toyzoo.broken", "never_installed.kernel"):
        with pytest.raises(ModuleNotFoundError):
            needing(module)
    del sys.modules["toyzoo"]


def test_asvs_skip_marks_are_honoured():
    assert outcome_of(variant(skip_params=[("cpu/numpy", "float64", "1000")])).status == "skipped"
