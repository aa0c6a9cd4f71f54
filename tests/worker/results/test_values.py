"""Reducing two values and comparing them, apart from any benchmark."""

import copy
import math
import time
from collections import OrderedDict, namedtuple
from dataclasses import dataclass
from types import SimpleNamespace

import ml_dtypes
import numpy as np
import pytest
import scipy.sparse

from kernelwatch.model.results import Capture, Captures, Origin, ReducedResult
from kernelwatch.verdicts.results import compare_results
from kernelwatch.worker.results.perturbation import Perturber, floating_inputs, operands_in
from kernelwatch.worker.results.reduction import Reducer

RNG = np.random.default_rng(0)
X = RNG.normal(size=(64, 48))


def capture_of(value, inputs=(), side_texts=()):
    result = ReducedResult(Reducer().reduce(value), operands_in(floating_inputs(inputs, 100)))
    return Capture({Origin("it", is_returned=True): result}, side_texts)


def verdict_on(base_runs, head_runs):
    return compare_results(*(Captures([*map(capture_of, runs)]) for runs in (base_runs, head_runs)), True)


def difference_between(base, head, *inputs):
    """As the gate finds it: at first from one run of each, and then with base's inputs perturbed."""

    def perturbed(how, seed):
        Perturber(how, seed).move_in_place(moved := copy.deepcopy(inputs))
        return capture_of(base(*moved))

    on_base, on_head = (Captures([capture_of(kernel(*inputs), inputs)]) for kernel in (base, head))
    if not compare_results(on_base, on_head, False).difference:
        return None
    on_base.scattered = [perturbed("scattered", seed) for seed in (16, 17)]
    on_base.upward = [perturbed("upward", 16)]
    return compare_results(on_base, on_head, True).difference


class Private:
    def __init__(self, **members):
        vars(self).update(members)

    @property
    def values(self):
        return self._rows if hasattr(self, "_rows") else self._columns.T


@dataclass
class Fit:
    slope: float
    elapsed: float = 0.0


def changed(values, where, to):
    values = values.copy()
    values[where] = to
    return values


SPARSE = scipy.sparse.coo_array((RNG.random(900), RNG.integers(0, 10**5, (2, 900))), shape=(10**5, 10**5))
SAME = {
    "a list and an array": (X.tolist(), np.asfortranarray(X)),
    "a wider integer": (np.arange(5, dtype="i4"), range(5)),
    "the order of a dict": ({"a": 1, "b": 2}, OrderedDict(b=2, a=1)),
    "sets of sets": ({frozenset("ab"), frozenset("c")}, {frozenset("c"), frozenset("ba")}),
    "a named tuple": ((1.5, "a"), namedtuple("Pair", "x y")(1.5, "a")),
    "private storage": (Private(_rows=X), Private(_columns=X.T.copy(), added=1)),
    "a duration": (Fit(2.0, 0.01), Fit(2.0, 0.03)),
    "a version": ({"version": (1, 2), "n": 3}, {"version": (1, 3), "n": 3}),
    "an address": (f"made by {object()}", "made by <object object at 0x7f0000000000>"),
    "printed rounding": (f"total {0.1 + 0.2}", "total 0.3000000000000001"),
    "NaN on both sides": ([np.nan, np.inf], [np.nan, np.inf]),
    "under a mask": (np.ma.array([1.0, 2], mask=[0, 1]), np.ma.array([1.0, 9], mask=[0, 1])),
    "a sparse format": (SPARSE, SPARSE.tocsc()),
    "sparse and dense": (scipy.sparse.csr_array(X), X),
    "a unit of time": (np.array(["2020-01-02"], "M8[D]"), np.array(["2020-01-02"], "M8[s]")),
}
DIFFERENT = {
    "is 63x48 numbers, and on base 64x48": (X, X[:-1]),
    "the first, at [3, 4], is nan": (X, changed(X, (3, 4), np.nan)),
    "is None, and on base": (X, None),
    "of 3072 elements": (X, X.astype("f4")),
    "at `['a'][1]`, is 'y', and on base 'x'": ({"a": [0, "x"]}, {"a": [0, "y"]}),
    "only base has 'b'": ({"a": 1, "b": 2}, {"a": 1}),
    "at `.values`,": (Private(_rows=X), Private(_rows=X[::-1])),
    "at `.slope`, is 2.1": (Fit(2.0), Fit(2.1)),
    "at `.values()`,": (dict.fromkeys(range(999), 1), dict.fromkeys(range(999), 1) | {7: 2}),
    "is 9007199254740993": (2**53, 2**53 + 1),
    "0000001'": (10**30, 10**30 + 1),
    "is (1+3j)": (1 + 2j, 1 + 3j),
    "scattered entries": (SPARSE, SPARSE.T),
    "its sums of": (np.ones(3_000_000, "f4"), changed(np.ones(3_000_000, "f4"), 1_500_001, 0)),
    "sampled elements; the first, at [0, 7]": (
        np.ones((2000, 1000)),
        changed(np.ones((2000, 1000)), np.s_[:, 7], 0),
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_representation_and_incidentals_make_no_difference(name):
    verdict = verdict_on(*([each] for each in SAME[name]))
    assert verdict.agreeing and not verdict.difference


@pytest.mark.parametrize("words", DIFFERENT)
def test_a_difference_is_found_and_placed(words):
    assert words in verdict_on(*([each] for each in DIFFERENT[words])).difference.reason


def test_only_what_base_repeats_is_compared():
    assert verdict_on([1, 1, 2], [3, 3, 3]).difference is None
    assert verdict_on([[*range(20)], [*range(1, 21)]], [[0] * 20] * 2).uncompared == 1
    assert "at [0]" in verdict_on([(1.0, 0.3), (1.0, 0.4)], [(2.0, 0.5), (2.0, 0.6)]).difference.reason
    assert verdict_on([1] * 3, [2, 1, 2]).difference is None
    assert "in 10 of 20 runs" in verdict_on([1] * 20, [2, 1] * 10).difference.reason


def test_a_lazy_or_endless_value_is_only_counted():
    class Lazy:
        def __array__(self, *_):
            time.sleep(60)

    (cycle := []).append(cycle)
    values = [Lazy(), iter(int, 1), SimpleNamespace(cycle=cycle), range(10**12)]
    verdict = verdict_on([values], [values])
    assert (verdict.agreeing, verdict.uncompared) == (1, 2)


def one_by_one(terms):
    return np.add.accumulate(terms, axis=-1)[..., -1]


def rounded_once(terms):
    return terms.astype(np.longdouble if terms.itemsize == 8 else "f8").sum(-1).astype(terms.dtype)


DTYPES = {"float16": 256, "bfloat16": 64, "float32": 50_000, "float64": 50_000}  # and the terms of a sum
DATA = {
    "positive": lambda shape: RNG.random(shape),
    "centred": lambda shape: (x := RNG.normal(size=shape)) - x.mean(-1, keepdims=True),
    "a wave": lambda shape: np.sin(np.linspace(0, 2 * np.pi, shape[-1]) + RNG.random((*shape[:-1], 1))),
}


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("name", DTYPES)
def test_another_order_of_summation_passes_and_a_mistake_does_not(name, data):
    dtype, terms = np.dtype(getattr(ml_dtypes, name, name)), DTYPES[name]
    for shape in [(terms,), (12, 10, min(terms, 1000))]:
        x = DATA[data](shape).astype(dtype)
        assert not difference_between(rounded_once, one_by_one, x)
        assert not difference_between(one_by_one, rounded_once, x)
        assert not difference_between(
            lambda x: float(rounded_once(x).flat[0]), lambda x: float(one_by_one(x).flat[0]), x
        )
        if data == "positive" or dtype.itemsize > 2:
            assert difference_between(rounded_once, lambda x: rounded_once(x[..., : -x.shape[-1] // 7]), x)
    if data == "positive":
        x[:, 3] *= dtype.type(1e-3)
        assert difference_between(rounded_once, lambda x: changed(rounded_once(x), np.s_[:, 3], 0), x)


def test_pythons_own_numbers_may_be_summed_in_another_order():
    x = RNG.normal(size=5000)
    assert not difference_between(math.fsum, lambda x: sum(x[::-1]), (1e6 * (x - x.mean())).tolist())
    assert difference_between(math.fsum, lambda x: sum(x[1:]), (x - x.mean()).tolist())


def test_a_label_may_flip_at_a_near_tie_but_not_anywhere():
    x = RNG.random(200_000).astype("f4")

    def bins(x):
        return (x * np.float32(1000.1)).astype(int)

    assert (bins(x) != (rewritten := lambda x: (x.astype(float) * 1000.1).astype(int))(x)).any()
    assert not difference_between(bins, rewritten, x)
    assert difference_between(bins, lambda x: changed(bins(x), np.s_[-200:], 0), x)
