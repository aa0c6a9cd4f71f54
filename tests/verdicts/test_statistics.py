"""The intervals, and what a calibration works out from recorded pairs."""

from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kernelwatch.gate.calibration import supported_threshold
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.estimators import Pair
from kernelwatch.verdicts.statistics import estimate, pair_log_ratio


def test_the_interval_is_students_at_99_percent():
    pairs = [0.01, 0.05, -0.02, 0.03, 0.04]
    found = estimate(pairs)
    expected = stats.ttest_1samp(pairs, 0).confidence_interval(0.99)
    assert (found.low, found.high) == pytest.approx(np.exp(expected))
    assert estimate(pairs[:1]) is None


@given(st.lists(st.tuples(st.floats(1e-6, 10), st.floats(1e-6, 10)), min_size=1, max_size=30))
def test_swapping_the_sides_inverts_a_pairs_ratio(turns):
    base, head = ([[turn[side]] for turn in turns] for side in (0, 1))
    assert pair_log_ratio(base, head)[0] == pytest.approx(-pair_log_ratio(head, base)[0], abs=1e-9)


def supported(deviation, event_deviation=None):
    chance = Random(5)

    def head():
        events = [[[chance.lognormvariate(0, event_deviation)]]] if event_deviation else []
        return Timing(1, 1, [[chance.lognormvariate(0, deviation)]], *events)

    base = Timing(1, 1, [[1.0]], [[1.0]])
    return supported_threshold({"case": [Pair.of(base, head()) for _ in range(40)]})


def test_a_noisier_machine_supports_only_a_larger_threshold():
    assert supported(0.003) == 0.01
    assert 0.03 <= supported(0.04) <= 0.1
    assert supported(2.0) is None


def test_quiet_events_support_no_finer_threshold_than_the_hosts_clock_beside_them():
    assert supported(0.03, event_deviation=0.001) >= 0.02
