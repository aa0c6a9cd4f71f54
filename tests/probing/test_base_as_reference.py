"""Classes that state no reference or no tolerance, on their own inputs."""

import itertools

import numpy as np
import pytest

from kernelwatch import BadInputError, Benchmark
from support.probes import against_base, class_of
from support.toys import toy


def swish(factor):
    return lambda x: (x / (1 + np.exp(-factor * x.astype(np.result_type(x, "f4"))))).astype(x.dtype)


def without_a_column(x):
    return np.pad(x[:, 1:] + x[:, 1:], ((0, 0), (1, 0)))


def verdict_of(folder, base, head, dtype="float32", size="64x128"):
    return against_base(folder, base, head, dtype, size, kinds=[])[:2]


@pytest.mark.parametrize("calls_the_kernel", [False, True])
def test_every_element_is_compared_with_bases(tmp_path, calls_the_kernel):
    kernels = lambda x: x + x, without_a_column
    base, head = (class_of(each, each if calls_the_kernel else None) for each in kernels)
    verdict, reason = verdict_of(tmp_path, base, head, "bfloat16", "512x512")
    assert verdict == "wrong"
    assert "of the 262144 elements of `y` are wrong, in the first column, and zero" in reason


@pytest.mark.parametrize("has_reference", [True, False])
@pytest.mark.parametrize(
    ("dtype", "factor", "tolerance"), [("bfloat16", 2, 8), ("float16", 1.05, 50), ("float32", 1.001, 1e4)]
)
def test_a_stated_tolerance_hides_no_error_that_is_many_times_bases(
    tmp_path, dtype, factor, tolerance, has_reference
):
    reference = swish(1) if has_reference else None
    base, head = (class_of(swish(each), reference, tolerance=tolerance) for each in (1, factor))
    assert verdict_of(tmp_path, base, head, dtype, "20000")[0] == "less-accurate"


def test_a_stated_tolerance_holds_without_a_reference(tmp_path):
    base, head = (class_of(lambda x, k=k: k * x, tolerance=1) for k in (1, 1 + 1e-6))
    assert verdict_of(tmp_path, base, head)[0] == "wrong"


@pytest.mark.parametrize(("dtype", "factor"), [("bfloat16", 2), ("float32", 1.001), ("float64", 1 + 1e-9)])
def test_a_derived_tolerance_refuses_a_small_mistake(tmp_path, dtype, factor):
    base, head = (class_of(swish(each), swish(1)) for each in (1, factor))
    assert verdict_of(tmp_path, base, head, dtype, "20000")[0] == "wrong"


def test_a_derived_tolerance_leaves_room_for_what_rounding_does_to_the_reference(tmp_path):
    def kernel(x):
        return np.sin(1000 * x)

    assert verdict_of(tmp_path, *[class_of(kernel, kernel)] * 2) == (None, None)
    with pytest.raises(BadInputError, match="no limit can tell a right y from a wrong one"):
        verdict_of(tmp_path, *[class_of(kernel, kernel)] * 2, "bfloat16")


def test_small_elements_count_without_a_reference(tmp_path):
    base, head = class_of(lambda x: np.exp(8 * x)), class_of(lambda x: np.exp(8 * x) * (x > 0))
    assert verdict_of(tmp_path, base, head)[0] == "wrong"


@pytest.mark.parametrize(("share", "verdict"), [(0.5, None), (0.4, "wrong")])
def test_a_random_operator_is_seeded_alike(tmp_path, share, verdict):
    base = class_of(lambda x: x * (np.random.random(x.shape) < 0.5) / 3)
    head = class_of(lambda x: np.where(np.random.random(x.shape) < share, x, 0 * x) * (1 / 3))
    assert against_base(tmp_path, base, head)[0] == verdict


def test_a_result_that_no_seed_fixes_is_not_called_wrong(tmp_path):
    owner = class_of(lambda x: x * np.random.default_rng().random(x.shape))
    verdict, _, head = against_base(tmp_path, owner, owner)
    assert verdict is None and "whatever the seed" in head.check.notes[1]


def test_a_remembered_result_fails_on_the_second_input(tmp_path):
    def remembering(x, results={}):  # noqa: B006
        return results.setdefault(x.shape, 2 * x)

    verdict, reason = verdict_of(tmp_path, class_of(lambda x: 2 * x), class_of(remembering))
    assert verdict == "wrong" and reason.startswith("on a second input")


def test_inputs_that_differ_between_the_sides_clear_nothing(tmp_path):
    base, head = (
        class_of(lambda x: 2 * x, None, [lambda rng, shape, k=k: k * rng.normal(size=shape)]) for k in (1, 2)
    )
    verdict, reason = verdict_of(tmp_path, base, head)
    assert verdict == "inconclusive" and "draw different inputs" in reason


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (lambda x: (x > 1).sum(), lambda x: 2 * (x > 1).sum()),
        (lambda x: np.flatnonzero(x > 1), lambda x: np.flatnonzero(x > 1) + 1),
        (lambda x: list(x[:4]), lambda x: list(x[:5])),
        (lambda x: {"a": x + x, "b": None}, lambda x: {"a": x + x, "b": x + x}),
    ],
)
def test_counts_indices_and_further_outputs_are_compared(tmp_path, right, wrong):
    assert verdict_of(tmp_path, class_of(right), class_of(wrong), "float16")[0] == "wrong"


def test_an_inout_is_an_output_even_if_base_leaves_it_as_it_is(tmp_path):
    def clipping(limit):
        def setup(self, *params):
            Benchmark.setup(self, *params)
            self.x = self.inout("x", lambda rng: rng.normal(size=self.shape))

        def time_it(self, *_):
            np.clip(self.x, -limit, limit, out=self.x)

        return type("Clip", (Benchmark,), {"setup": setup, "time_it": time_it})

    assert verdict_of(tmp_path, clipping(10), clipping(1))[0] == "wrong"


def test_a_class_with_nothing_to_compare_is_refused(tmp_path):
    with pytest.raises(BadInputError, match="has no output to check"):
        verdict_of(tmp_path, *[class_of(lambda x: None)] * 2)


def test_an_input_that_base_packed_once_keeps_its_values(tmp_path):
    def packing(pack):
        def setup(self, *params):
            Benchmark.setup(self, *params)
            self.x, w = (self.input(name, lambda rng: rng.normal(size=self.shape)) for name in "xw")
            self.w = pack(w)

        return type("Plan", (Benchmark,), {"setup": setup, "time_it": lambda self, *_: self.x * self.w})

    assert against_base(tmp_path, packing(np.array), packing(np.asarray))[0] is None
    assert "in a `before_` method" in verdict_of(tmp_path, packing(np.asarray), packing(np.array))[1]


def test_a_result_that_varies_on_head_alone_is_wrong(tmp_path):
    calls = itertools.count()
    head = class_of(lambda x: 2 * x + (next(calls) == 2))
    assert "varies from call to call" in verdict_of(tmp_path, class_of(lambda x: 2 * x), head)[1]


def test_a_misspelt_reference_is_refused(tmp_path):
    with pytest.raises(BadInputError, match="has no `reference`, but has `refrence`"):
        verdict_of(tmp_path, *[class_of(lambda x: 2 * x, refrence=lambda self, x: {"y": 2 * x})] * 2)


def test_a_declared_output_does_not_hide_a_returned_one(tmp_path):
    def returning(reduce):
        return toy(reference=None, time_it=lambda self, *_: (self.kernel(self.x, self.y), reduce(self.y))[1])

    assert "of `returned_y`" in verdict_of(tmp_path, returning(np.sum), returning(np.max))[1]
