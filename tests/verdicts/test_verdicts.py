"""From what the two sides did to a verdict, with invented observations."""

import math
from dataclasses import replace
from types import SimpleNamespace

import pytest

from kernelwatch.gate.checks_against_base import beyond_the_roof
from kernelwatch.model.cases import Case
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.measurements import Cost, Measurement
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.stopping_rule import Rounds

CASE = Case("a.b", 0)
OK = Measurement(CASE, "ok")


def timed(found, turns):
    return replace(found, timing=Timing(1, 1, turns))


def judged(pairs, base=OK, head=OK, style="timed"):
    evidence = Evidence(replace(CASE, style=style), 0.05)
    for old, new in pairs:
        if evidence.is_open:
            evidence.add(timed(base, [[old]]), timed(head, [[new]]))
            evidence.look(0.001)
    return evidence.comparison("undecided")


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        ("ok", "wrong", "wrong"),
        ("skipped", "wrong", "wrong"),
        ("ok", "timeout", "failed"),
        ("failed", "failed", "failed"),
        ("ok", "skipped", "missing"),
        ("wrong", "skipped", "missing"),
        ("wrong", "ok", "fixed"),
        ("skipped", "ok", "new"),
        ("skipped", "skipped", "skipped"),
    ],
)
def test_statuses_decide_whatever_the_time(base, head, verdict):
    assert (
        judged([(2, 1)] * 9, Measurement(CASE, base, "why"), Measurement(CASE, head, "why")).verdict
        == verdict
    )


@pytest.mark.parametrize(
    ("before", "after", "epsilon", "verdict"),
    [
        (1e-8, 2e-8, 2e-16, "faster"),
        (1e-8, 1e-6, 2e-16, "less-accurate"),
        (0.0, 1e-15, 2e-16, "faster"),
        (0.0, 3e-15, 2e-16, "less-accurate"),
    ],
)
def test_less_accurate_is_ten_times_the_earlier_error_or_epsilon(before, after, epsilon, verdict):
    found = judged(
        [(2, 1)] * 9,
        *(
            Measurement(CASE, "ok", check=CheckResult(error=error, epsilon=epsilon))
            for error in (before, after)
        ),
    )
    assert (found.verdict, found.ratio) == (verdict, pytest.approx(0.5))


@pytest.mark.parametrize(
    ("values", "verdict", "pairs"),
    [
        ([(7, 7)], "unchanged", 5),
        ([(0, 0)], "unchanged", 5),
        ([(100, 101)], "unchanged", 5),
        ([(100, 120)], "slower", 5),
        ([(0, 3)], "slower", 5),
        ([(-10, -20)], "faster", 5),
        ([(1, math.inf)], "slower", 5),
        ([(100, 130), (130, 100)], "inconclusive", 24),
    ],
)
def test_a_tracked_value_is_judged_as_a_time_is(values, verdict, pairs):
    found = judged(values * 12, style="value")
    assert (found.verdict, found.pairs) == (verdict, pairs)


@pytest.mark.parametrize(("turns", "ratio"), [([[1, 4, 4]] * 8, 3), ([[1, 1, 1]] * 7 + [[1, 1, 25]], 2)])
def test_a_slowdown_that_spares_the_fastest_calls_is_caught(turns, ratio):
    evidence = Evidence(CASE, 0.05)
    while evidence.is_open:
        evidence.add(timed(OK, [[1, 1, 1]] * 8), timed(OK, turns))
        evidence.look(0.001)
    found = evidence.comparison("undecided")
    assert (found.verdict, found.ratio) == ("slower", pytest.approx(ratio))
    assert "on average" in found.reason


@pytest.mark.parametrize(
    ("first", "later", "verdict", "identical", "pairs"),
    [
        (1.03, None, "unchanged", True, 1),
        (1.07, 1, "unchanged", False, 5),
        (2, 2, "slower", False, 5),
        (0.5, 0.5, "faster", False, 5),
    ],
)
def test_the_same_code_gets_one_pair_and_the_full_test_if_that_is_suspect(
    first, later, verdict, identical, pairs
):
    evidence = Evidence(CASE, 0.05)
    evidence.ran_same_code = True
    for number, _ in (rounds := Rounds({CASE: evidence})):
        evidence.add(timed(OK, [[1]]), timed(OK, [[first if number == 1 else later]]))
    (found,) = rounds.comparisons()
    assert (found.verdict, found.identical, found.pairs) == (verdict, identical, pairs)


@pytest.mark.parametrize("head", ["ok", "skipped"])
@pytest.mark.parametrize("was_prevented", [False, True])
def test_only_a_skip_of_the_cases_own_accord_lets_the_gate_pass(head, was_prevented):
    base = Measurement(CASE, "skipped", "why", ReasonCode.PREVENTED if was_prevented else ReasonCode.NONE)
    assert judged([(1, 1)], base, Measurement(CASE, head)).blocks_pass == was_prevented


@pytest.mark.parametrize(("ratio", "blocks_pass"), [(1, False), (3, True)])
def test_a_base_that_fails_in_a_later_pair_does_not_excuse_a_slowdown(ratio, blocks_pass):
    evidence = Evidence(CASE, 0.05)
    evidence.add(timed(OK, [[1]]), timed(OK, [[ratio]]))
    evidence.add(Measurement(CASE, "failed", "now and then"), timed(OK, [[ratio]]))
    found = evidence.comparison("undecided")
    assert (found.verdict, found.blocks_pass) == ("fixed", blocks_pass)


@pytest.mark.parametrize(
    ("inputs", "outputs", "verdict"),
    [
        ("x", ["y"], "unchanged"),
        ("xs", ["renamed"], "unchanged"),
        ("x", ["y", "more"], "unchanged"),
        ("x", ["one", "other"], "inconclusive"),
        ("z", ["y"], "inconclusive"),
    ],
)
def test_a_head_that_runs_its_own_class_needs_bases_inputs_and_outputs(inputs, outputs, verdict):
    def result(inputs, outputs, **more):
        case = replace(CASE, device="cpu/numpy", source=TIMING_CLASSES)
        check = CheckResult(input_digests=frozenset(inputs), outputs=outputs, **more)
        return Measurement(case, "ok", check=check)

    found = judged([(1, 1)] * 9, result("x", ["y"]), result(inputs, outputs, by_own_class=True))
    assert (found.verdict, found.blocks_pass) == (verdict, verdict == "inconclusive")


@pytest.mark.parametrize(
    ("base", "head", "is_refused"), [(2, 1e-3, True), (9, 1, False), (1e-2, 1e-3, False)]
)
def test_a_speed_up_far_beyond_the_roof_is_not_believed(base, head, is_refused):
    side = SimpleNamespace(ceilings=lambda _: Ceilings(1e9, {}), pool=SimpleNamespace(close=lambda: None))
    found = (timed(replace(OK, cost=Cost(flops=0, bytes=1e9)), [[each]]) for each in (base, head))
    assert bool(beyond_the_roof(side, *found)) == is_refused
