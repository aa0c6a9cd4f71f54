import gc
import random
import time

import ml_dtypes
import numpy as np
import pytest

import kernelwatch

X = np.random.default_rng(0).random(1000)


def spin(seconds, result=1.0):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass
    return result


def compared(f, g, *args, **options):
    """With a threshold that a busy machine does not reach."""
    return kernelwatch.compare(f, g, *args, threshold=0.5, **options)


def test_measure_gives_the_time_of_one_call_and_prints_it():
    found = kernelwatch.measure(spin, (0.001,), {"result": None})
    assert found.low <= found.seconds <= found.high and 0.001 <= found.seconds < 0.005
    assert " ms a call (99% interval: " in repr(found)


@pytest.mark.parametrize(("seconds", "verdict"), [(3e-4, "slower"), (1e-4, "unchanged"), (3e-5, "faster")])
def test_the_ratio_is_of_the_second_over_the_first(seconds, verdict):
    state = random.getstate()
    found = compared(lambda: spin(1e-4), lambda: spin(seconds))
    assert found.verdict == verdict and found.low <= found.ratio <= found.high
    assert found.ratio == pytest.approx(seconds / 1e-4, rel=0.25)
    assert repr(found).startswith(f"{verdict}: g takes ")
    assert gc.isenabled() and random.getstate() == state


@pytest.mark.parametrize(
    ("f", "g", "reason"),
    [
        (lambda: X, lambda: np.r_[X[:-1], 0], "at [999]"),
        (lambda: X, lambda: X.astype("f4").astype("f8"), "result is wrong"),
        (lambda: X, lambda: X[None], "has the shape (1, 1000)"),
        (lambda: X, lambda: X * np.nan, "not finite"),
        (lambda: {"a": (X, 1)}, lambda: {"a": (X, 2)}, "result['a'][1]"),
        (lambda: (X, X), lambda: (X,), "only f gives result[1]"),
        (lambda: X, lambda: None, "result is None"),
        (lambda: "a", lambda: "b", "result is 'b'"),
    ],
)
def test_results_that_differ_are_wrong(f, g, reason):
    found = compared(f, g)
    assert found.verdict == "wrong" and reason in found.reason and repr(found).startswith("wrong: ")


def test_rounding_is_allowed_and_a_tolerance_can_be_given():
    assert compared(np.sum, lambda x: np.sum(x[::-1]), (X.astype("f4"),)).verdict != "wrong"
    assert compared(lambda: X, lambda: X * 1.001, rtol=0.01).verdict != "wrong"


def test_a_shared_buffer_does_not_hide_a_function_that_writes_nothing():
    out = np.zeros(1000)
    assert compared(lambda: np.multiply(X, 2, out=out), lambda: out).verdict == "wrong"


def test_an_argument_that_is_changed_is_compared_and_put_back_before_each_call():
    x, sorted_before = X.copy(), []

    def sort(x):
        sorted_before.append(x[0] == X.min())
        x.sort()

    assert compared(sort, lambda x: x[:-1].sort(), (x,)).verdict == "wrong"
    assert not any(sorted_before) and (x == X).all()


def test_random_results_are_not_compared():
    found = compared(lambda: np.random.random(9), lambda: np.random.random(9))
    assert found.verdict != "wrong" and "f does not agree with itself" in repr(found)


def noise(*shape):
    return np.random.random(shape)


@pytest.mark.parametrize(
    ("f", "g", "reason"),
    [
        (lambda: noise(9), lambda: noise(8), "has the shape (8,), and should have (9,)"),
        (lambda: noise(9), lambda: noise(9).astype("f4"), "has the dtype float32, and should have float64"),
        (lambda: noise(9), lambda: None, "is NoneType, and should be numbers"),
        (lambda: (noise(9), noise(9)), lambda: (noise(9),), "only f gives result[1]"),
        (lambda: (noise(9), X), lambda: (noise(9), 2 * X), "result[1]"),
        (lambda: X[noise(len(X)) < 0.5], lambda: noise(2, 2), "has the shape (2, 2)"),
        (lambda: X.astype("f4"), lambda: X.astype(ml_dtypes.bfloat16), "has the dtype bfloat16"),
        (lambda: np.arange(9), lambda: np.arange(9.0), "has the dtype float64"),
        (lambda: 0.5, lambda: np.float16(0.5), "has the dtype float16"),
        (lambda: X.sum(), lambda: X.sum(keepdims=True), "has the shape (1,)"),
    ],
)
def test_shapes_dtypes_and_structure_are_compared_even_if_values_are_random(f, g, reason):
    found = compared(f, g)
    assert found.verdict == "wrong" and reason in found.reason


def test_an_array_that_both_change_through_a_closure_is_a_result():
    x, scratch = X[::-1].copy(), X.copy()
    assert "x is wrong" in compared(lambda: x.sort(), lambda: x[:9].sort()).reason
    assert compared(lambda: x.sort(), lambda: x.sort(kind="stable")).verdict != "wrong"
    assert (x == X[::-1]).all()
    assert compared(lambda: scratch.fill(1) or 5, lambda: scratch.fill(2) or 5).verdict != "wrong"


def test_what_may_differ_in_form():
    def kept():
        return np.flatnonzero(noise(100_000) < 0.5)

    assert compared(kept, lambda: kept()).verdict != "wrong"
    assert compared(lambda: np.float32(0.5), lambda: 0.5).verdict != "wrong"
    assert compared(lambda: X, lambda: X.astype("f2"), rtol=0.01, atol=0.01).verdict != "wrong"


def test_a_result_that_is_still_being_computed_is_waited_for():
    class Deferred:
        def block_until_ready(self):
            spin(0.001)

    assert kernelwatch.measure(lambda: [Deferred()]).seconds >= 0.001


@pytest.mark.parametrize(
    ("arguments", "message"),
    [((X,), "pass a function"), ((np.sum, X), "args must be a tuple"), ((lambda: iter(X),), "does not do")],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises(TypeError, match=message):
        kernelwatch.measure(*arguments)
