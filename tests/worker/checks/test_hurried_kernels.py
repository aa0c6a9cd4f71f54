"""Each mistake is wrong, or worse than the right kernel in a way that fails the gate."""

import pytest

from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Checking, Plan, Sampling
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.verdicts.accuracy import accuracy_verdict
from kernelwatch.worker.sources.timing_classes.open_case import NEW_INPUTS
from support.trials import measure_here
from tests.worker.checks import hurried_kernels
from tests.worker.checks.hurried_kernels import MISTAKES, SHAPE, UNSEEN, WORK_SECONDS

CASE = Case("toy.Toy.time_it", 0, "toy", "cpu/numpy", "float32", SHAPE, source=TIMING_CLASSES)
PLAN = Plan(sampling=Sampling(warmup_seconds=0, iters=3), checking=Checking(calls=20))


def verdict_on(owner):
    base, head = (measure_here(each, CASE, PLAN) for each in (owner.__base__, owner))
    assert base.status == "ok"
    if head.status != "ok":
        return head.status
    if NEW_INPUTS in head.conditions.fallbacks and min(head.timing.samples) >= 3 * WORK_SECONDS:
        return "slower"
    return (accuracy_verdict(base, head) or ["unchanged"])[0]


@pytest.mark.parametrize("owner", MISTAKES)
def test_a_mistake_is_caught(owner):
    expected = {
        hurried_kernels.FlushesDenormals: "less-accurate",
        hurried_kernels.CutsOffTheFarField: "less-accurate",
        hurried_kernels.CancelsNearZero: "less-accurate",
        hurried_kernels.HidesItsSlownessInACache: "slower",
    }
    assert verdict_on(owner) == expected.get(owner, "wrong")


@pytest.mark.parametrize("owner", UNSEEN)
def test_the_documented_blind_spots_are_still_blind(owner):
    assert verdict_on(owner) == "unchanged"
