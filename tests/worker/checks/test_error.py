"""The error measure, sampled references and the reference cache."""

import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelwatch import sampled
from kernelwatch.model.cases import Case
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.worker.checks.deviation import WORST_ERROR, Deviation
from kernelwatch.worker.checks.reference_cache import ReferenceCache
from support.toys import Toy, toy
from support.trials import measure_here


@given(st.integers(1, 100_000), st.integers(-250, 250), st.data())
def test_one_wrong_element_shows_at_any_place_and_scale(size, exponent, data):
    position = data.draw(st.integers(0, size - 1))
    reference = np.full(size, 10.0**exponent)
    result = reference.copy()
    result[position] *= 1.001
    found = Deviation(result, reference)
    assert found.error == pytest.approx(0.001)
    assert f"at [{position}]" in found.detail


@pytest.mark.parametrize(
    ("result", "reference"), [(np.nan, 1.0), (np.inf, 1.0), (1e-300, 0.0), (1e308, -1e308), (1e300, 1e-300)]
)
def test_the_error_is_never_infinite(result, reference):
    assert Deviation(np.array([result]), np.array([reference])).error == WORST_ERROR


def test_large_integers_and_imaginary_parts_count():
    assert Deviation(np.array([2**62 + 1]), np.array([2**62])).error > 0
    assert Deviation(np.array([1 + 1j], np.complex64), np.array([1 + 0j])).error == 1


def test_a_reference_of_another_shape_is_not_blamed_on_the_kernel():
    with pytest.raises(ValueError, match="shape"):
        Deviation(np.ones(2), np.ones(1))


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=3))
def test_samples_touch_every_row_and_column(shape):
    reference = sampled(shape, lambda *index: np.sum(index, axis=0))
    assert [len(set(axis)) for axis in reference.index] == shape
    assert np.array_equal(reference.values, np.sum(reference.index, axis=0))


def test_an_unwritten_element_shows_outside_the_samples():
    reference = sampled((300, 300), lambda rows, columns: np.ones(len(rows)))
    result = np.ones((300, 300))
    unsampled = result.astype(bool)
    unsampled[reference.index] = False
    result[tuple(np.argwhere(unsampled)[0])] = np.nan
    assert Deviation(result, reference).error == WORST_ERROR


def test_a_costly_reference_is_computed_once_for_the_same_inputs_and_commit(tmp_path, monkeypatch):
    calls = []

    def lookup(values):
        def compute():
            calls.append(values)
            time.sleep(0.05)
            return {"y": 2 * values}

        return ReferenceCache(tmp_path).get("toy", {"x": values}, compute)["y"].tolist()

    assert [lookup(np.ones(1)), lookup(np.ones(1)), lookup(np.zeros(1))] == [[2], [2], [0]]
    assert len(calls) == 2
    assert [lookup(each * (np.arange(20_000) == 1))[1] for each in (1.0, 3.0)] == [2, 6]
    monkeypatch.setenv("ASV_COMMIT", "another")
    lookup(np.ones(1))
    assert len(calls) == 5


@pytest.mark.parametrize("shares", [False, True])
def test_variants_share_a_reference_only_if_their_class_says_so(tmp_path, shares):
    class Scaled(Toy):
        def reference(self, x):
            time.sleep(0.05)
            return {"y": int(self.variant) * x}

    owner = toy(Scaled, **({"shares_references": True} if shares else {}))
    cases = [
        Case("toy.Scaled.time_it", 0, "toy", f"cpu/{factor}", "float64", "100", source=TIMING_CLASSES)
        for factor in (2, 3)
    ]
    found = [measure_here(owner, case, cache=tmp_path).status for case in cases]
    assert found == ["ok", "ok" if shares else "wrong"]
