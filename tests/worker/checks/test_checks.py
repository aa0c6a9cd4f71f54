"""Wrong kernels that a plain comparison by norm would pass, and right ones that it would fail."""

import time
import zlib
from dataclasses import replace

import numpy as np
import pytest

from kernelwatch import Benchmark, Cost
from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Plan, Sampling
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.verdicts.accuracy import accuracy_verdict
from kernelwatch.worker.sources.timing_classes.open_case import NEW_INPUTS
from support.toys import Toy, beyond, toy
from support.trials import measure_here
from tests.kernels.devices import open_or_skip, run_python

BRIEF = Plan(sampling=Sampling(warmup_seconds=0, iters=3))
LATER_PAIR = BRIEF.with_checking(uses_reference=False, detects_memoisation=False)


def outcome_of(owner, dtype="float32", size="1001", plan=None, device="cpu/numpy", method="time_it"):
    return measure_here(
        owner, Case(f"toy.Toy.{method}", 0, "toy", device, dtype, size, source=TIMING_CLASSES), plan
    )


class Softmax(Toy):
    def draw(self, rng):
        return 2 * rng.normal(size=self.shape)

    def function(self, x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


class Exp(Toy):
    def draw(self, rng):
        return rng.uniform(-15, 15, self.shape)

    def function(self, x):
        return np.exp(x)


@pytest.mark.parametrize(
    ("right", "dtype", "share", "rtol"), [(Softmax, "bfloat16", 0.02, 0.01), (Exp, "float32", 3e-7, 1e-6)]
)
def test_small_elements_count(right, dtype, share, rtol):
    def kernel(self, x, y):
        right.kernel(self, x, y)
        y[y < share * y.max()] = 0

    base, head = (outcome_of(each, dtype, "16x256") for each in (right, toy(right, kernel=kernel)))
    assert accuracy_verdict(base, head)[0] == "less-accurate"
    assert "the tolerance would let" in base.notes[0]
    assert outcome_of(toy(right, kernel=kernel, rtol=rtol), dtype, "16x256").status == "wrong"
    strict = outcome_of(toy(right, rtol={"y": rtol}), dtype, "16x256")
    assert (strict.status, strict.notes) == ("ok", [])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("terms", [16, 512])
@pytest.mark.parametrize("least", [-1, 0])
def test_no_order_of_summation_is_less_accurate_than_another(dtype, terms, least):
    class Sum(Toy):
        tolerance = 100

        def setup(self, device, dtype, size):
            Benchmark.setup(self, device, dtype, size)
            self.x = self.input("x", lambda rng: rng.uniform(least, 1, (*self.shape, terms)))
            self.y = self.output("y", self.shape)

        def function(self, x):
            return x.sum(-1)

    orders = [
        lambda x: x.sum(-1),
        lambda x: x.cumsum(-1)[:, -1],
        lambda x: x[:, ::-1].cumsum(-1)[:, -1],
        lambda x: x @ np.ones(terms, x.dtype),
    ]
    found = [outcome_of(toy(Sum, kernel=lambda _, x, y, f=f: np.copyto(y, f(x))), dtype) for f in orders]
    assert {accuracy_verdict(base, head) for base in found for head in found} == {None}


@pytest.mark.parametrize(
    ("case_dtype", "output_dtype", "tolerance", "factor", "status"),
    [
        ("bfloat16", "float32", 4, 1.02, "wrong"),
        ("bfloat16", "float32", 4, 1.0001, "wrong"),
        ("bfloat16", "float32", 4, 1.000001, "ok"),
        ("bfloat16", "float32", {"y": 1000}, 1.0001, "ok"),
        ("float32", "float16", 1, 1, "ok"),
        ("float32", "bfloat16", 200, 1, "ok"),
        ("float32", "bfloat16", 200, 1.2, "wrong"),
        ("float32", "float16", 8192, 1, "ok"),  # one float16 epsilon, in those of float32
        ("float32", "float16", 8192, 1.003, "wrong"),
    ],
)
def test_an_output_is_judged_in_its_own_dtype(case_dtype, output_dtype, tolerance, factor, status):
    def kernel(self, x, y):
        y[...] = 2 * factor * x.astype(float)

    owner = toy(kernel=kernel, output_dtype=output_dtype, tolerance=tolerance)
    assert outcome_of(owner, case_dtype).status == status


class Saving(Toy):
    def setup(self, *params):
        super().setup(*params)
        self.saved = self.output("saved", 3)

    def time_other(self, *_):
        self.time_it()


@pytest.mark.parametrize("method", ["time_it", "time_other"])
def test_an_output_that_no_reference_returns_must_be_written(method):
    def time_other(self, *_):
        self.time_it()
        self.saved[:] = 1

    with pytest.raises(ValueError, match="no method writes the output saved"):
        outcome_of(Saving, method=method)
    found = outcome_of(toy(Saving, time_other=time_other), method=method)
    assert found.notes == ["no reference returns saved, so it is unchecked"]


class ThreeArrays(Toy):
    def setup(self, *params):
        super().setup(*params)
        self.z = self.inout("z", self.draw)

    def reference(self, x, z):
        return {"y": 2 * x, "z": z}


STRAY = """
__kernel void twice(__global const float *x, __global float *y, __global float *target, int at) {
    if (get_global_id(0) < 1001) y[get_global_id(0)] = 2 * x[get_global_id(0)];
    if (get_global_id(0) == 0) target[at] = 0;
}
__kernel void unbounded(__global const float *x, __global float *y) {
    y[get_global_id(0)] = 2 * x[get_global_id(0)];
}
"""


def on_opencl(function, *more):
    def kernel(self, x, y):
        further = [getattr(self, each) if isinstance(each, str) else np.int32(each) for each in more]
        self.device.launcher(self.device.build(STRAY), function, [63], [16], [x, y, *further])()

    open_or_skip("opencl/kernel")
    return outcome_of(toy(ThreeArrays, kernel=kernel), device="opencl/kernel")


@pytest.mark.parametrize("name", "xyz")
@pytest.mark.parametrize(("at", "side"), [(-1, "before"), (1001, "after"), (2000, "after")])
@pytest.mark.parametrize("kind", ["cpu", "opencl"])
def test_a_write_beside_any_array_is_wrong(kind, at, side, name):
    def kernel(self, x, y):
        Toy.kernel(self, x, y)
        beyond(getattr(self, name), at)[:] = 0

    found = outcome_of(toy(ThreeArrays, kernel=kernel)) if kind == "cpu" else on_opencl("twice", name, at)
    assert (found.status, found.reason) == ("wrong", f"the kernel wrote out of bounds, {side} {name}")


def test_a_missing_bounds_check_is_wrong():
    assert on_opencl("unbounded").reason == "the kernel wrote out of bounds, after y"


def now_and_then(period, seconds=0.0, first=0):
    def kernel(self, x, y):
        if seconds:
            time.sleep(seconds)
        np.multiply(x, 2, out=y)
        y[500] += self.calls % period == 0 and self.calls > first

    return toy(kernel=kernel)


@pytest.mark.parametrize(
    ("period", "seconds", "plan"),
    [
        (7, 0, BRIEF),
        (10, 0, BRIEF),
        (50, 0, Plan()),
        (7, 0.05, BRIEF),
        (10, 0.05, Plan(sampling=Sampling(iters=1))),
    ],
)
def test_a_kernel_that_is_wrong_now_and_then_is_wrong(period, seconds, plan):
    assert outcome_of(now_and_then(period, seconds), plan=plan).status == "wrong"


def test_a_row_of_calls_is_checked_where_a_look_would_disturb_the_samples():
    assert (
        outcome_of(now_and_then(10), size="8000000", plan=Plan(sampling=Sampling(iters=3))).status == "wrong"
    )


@pytest.mark.parametrize("plan", [BRIEF, LATER_PAIR])
def test_outputs_are_seen_between_samples(plan):
    found = outcome_of(
        now_and_then(10, 0.005), plan=plan.with_sampling(iters=12).with_checking(detects_memoisation=False)
    )
    assert found.reason.startswith("during the timing, y is wrong")


def test_a_later_pair_computes_no_reference_for_a_steady_kernel():
    assert outcome_of(toy(reference=None), plan=LATER_PAIR).status == "ok"


@pytest.mark.parametrize("plan", [BRIEF, LATER_PAIR, BRIEF.with_checking(detects_memoisation=True)])
def test_a_result_may_vary_within_its_tolerance(plan):
    def kernel(self, x, y):
        y[...] = 2 * x
        y[self.calls % y.size] *= 1 + 2**-23

    assert outcome_of(toy(kernel=kernel), plan=plan).status == "ok"


@pytest.mark.parametrize("key_of", [zlib.crc32, np.ndarray.tobytes, lambda x: x[0]])
@pytest.mark.parametrize("keeps_a_copy", [False, True])
@pytest.mark.parametrize("plan", [BRIEF, replace(LATER_PAIR, fallbacks={NEW_INPUTS})])
def test_a_kernel_that_skips_known_input_is_timed_on_new_input(key_of, keeps_a_copy, plan):
    def kernel(self, x, y):
        if key_of(x) != getattr(self, "key", None):
            time.sleep(0.002)
            self.key, self.result = key_of(x), np.multiply(x, 2, out=y).copy()
        elif keeps_a_copy:
            y[...] = self.result

    found = outcome_of(toy(kernel=kernel), plan=plan)
    assert min(found.timing.samples) >= 0.002
    assert NEW_INPUTS in found.conditions.fallbacks
    assert "timed on new inputs" in found.notes[-1]


@pytest.mark.parametrize("take", [lambda y: y, lambda y: y[::-1], np.copy, lambda y: y.astype(float)])
def test_a_reference_that_returns_the_kernels_output_is_refused(take):
    with pytest.raises(ValueError, match=r"kernel's own array|NaN throughout"):
        outcome_of(toy(reference=lambda self, x: {"y": take(self.y)}))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("true", [-np.inf, np.nan])
@pytest.mark.parametrize("given", [-np.inf, np.inf, np.nan, -1e30])
def test_what_is_not_finite_is_right_where_the_reference_has_it(dtype, true, given):
    owner = toy(
        function=lambda _, x: np.where(x > 0, x, true),
        kernel=lambda _, x, y: np.copyto(y, np.where(x > 0, x, given), "unsafe"),
        rtol=0.01,
    )
    assert outcome_of(owner, dtype).status == ("ok" if str(given) == str(true) else "wrong")


def test_float8_works_as_a_processs_first_case():
    script = """
import sys
sys.path.insert(0, "tests")
from kernelwatch.model.cases import Case
from support.toys import toy
from support.trials import measure_here
assert "ml_dtypes" not in sys.modules
for dtype in ("float8_e4m3fn", "float8_e5m2"):
    for members in ({}, {"kernel": lambda *_: None}):
        case = Case("toy.Toy.time_it", 0, "toy", "cpu/numpy", dtype, "100")
        print(measure_here(toy(tolerance=1, **members), case).status)
"""
    assert run_python("-c", script).split() == ["ok", "wrong"] * 2


def test_a_cost_may_use_the_arrays():
    owner = toy(cost=lambda self: Cost(flops=self.x.size, bytes=self.x.nbytes + self.y.nbytes))
    assert outcome_of(owner).cost == Cost(flops=1001, bytes=8008)
