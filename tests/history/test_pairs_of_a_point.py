"""How many pairs a point of the paired history takes, on invented ratios."""

import itertools
import math

import pytest

from kernelwatch.history.paired_ratios import BY_HOST, ONE, AnchoredRounds
from kernelwatch.model.cases import Case
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.estimators import Pair
from kernelwatch.verdicts.evidence import Evidence

CASE = Case("suite.Kernel.time_forward", 0, "kernel", "cpu/numpy", "float32", "100", source=TIMING_CLASSES)


def timing(seconds):
    return Timing(1, seconds, host_blocks=[[seconds] * 3] * 6)


def pairs_taken(ratio, ran_same_code, scatter=0.0):
    evidence = Evidence(CASE, 0.05)
    evidence.ran_same_code, noise = ran_same_code, itertools.cycle([scatter, -scatter])
    for _ in AnchoredRounds({CASE: evidence}, {CASE: {BY_HOST: ONE}}):
        evidence.add_pair(Pair.of(timing(1.0), timing(ratio * math.exp(next(noise)))))
    return len(evidence.pairs)


def test_only_the_same_code_at_the_same_speed_takes_fewer_pairs_than_a_change():
    assert pairs_taken(1.0, False) == pairs_taken(1.5, False) == pairs_taken(1.5, True) > 3
    assert pairs_taken(1.0, True) == 3


@pytest.mark.parametrize("ran_same_code", [False, True])
def test_noise_that_could_hide_twice_the_threshold_takes_all_the_pairs(ran_same_code):
    assert pairs_taken(1.0, ran_same_code, scatter=0.3) == 25
