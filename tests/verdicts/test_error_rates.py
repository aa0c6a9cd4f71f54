"""The gate's own stopping rule, cut short in every round, on recorded and generated noise."""

import math
from itertools import product
from random import Random

import pytest

from kernelwatch.gate.report.summary import Report
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import ExitCode
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.stopping_rule import Rounds
from scripts import gate_errors
from scripts.gate_errors import NOISES, ONLY_THE_SLOW_SPEED, UNCUT, Tally, simulate


def cut_after(visits, ratios, style="timed", parts=1):
    """`ratios` holds each case's time on head, pair by pair. Base takes a second."""
    cases = {Case(f"case{at}", 0, style=style): each for at, each in enumerate(ratios)}
    evidence = {case: Evidence(case, 0.05) for case in cases}
    rounds = Rounds(evidence, parts)
    for pair, undecided in rounds:
        for case in undecided:
            timings = (Timing(1, 1, [[seconds]]) for seconds in (1, cases[case][pair - 1]))
            evidence[case].add(*(Measurement(case, "ok", timing=timing) for timing in timings))
            if not (visits := visits - 1):
                return Report("base", "head", cases=rounds.comparisons("the budget ran out"))
    return Report("base", "head", cases=rounds.comparisons())


@pytest.mark.parametrize("name", NOISES)
def test_at_most_one_comparison_in_a_hundred_raises_a_false_alarm_wherever_it_is_cut(name):
    assert max(Tally.of(NOISES[name], cases=1, comparisons=200).failed.values()) <= 2


@pytest.mark.parametrize("style", ["timed", "value"])
@pytest.mark.parametrize("pairs", range(1, 8))
def test_every_draw_of_a_kernel_with_two_speeds_together_stays_within_the_budget(pairs, style):
    chances = {0.5: 0.25, 1: 0.5, 2: 0.25}
    failing = (
        draw
        for draw in product(chances, repeat=pairs)
        if math.prod(draw) > 1 and cut_after(pairs, [draw], style).exit_code == ExitCode.WORSE
    )
    assert sum(math.prod(map(chances.get, draw)) for draw in failing) <= 0.005


@pytest.mark.parametrize(("cases", "pairs"), [(1, 5), (3, 6), (12, 7), (100, 8), (500, 12)])
@pytest.mark.parametrize("style", ["timed", "value"])
def test_a_clear_slowdown_fails_as_soon_as_bad_luck_is_ruled_out(cases, pairs, style):
    (found,) = cut_after(math.inf, [[3] * 25], style, parts=cases).cases
    assert (found.verdict, found.pairs) == ("slower", pairs)
    assert cut_after(pairs - 1, [[3] * 25], style, parts=cases).cases[0].verdict == "inconclusive"


def test_a_cut_between_two_looks_gives_a_last_one():
    ratios = [[3, 1.5, 3, 1.2, 3, 1.5, 3, 3]]
    assert [cut_after(visits, ratios).cases[0].verdict for visits in (7, 8)] == ["inconclusive", "slower"]


@pytest.mark.parametrize(("cases", "pairs"), [(1, 5), (12, 7), (100, 8)])
@pytest.mark.parametrize("style", ["timed", "value"])
def test_a_pass_takes_as_many_pairs_as_a_failure(cases, pairs, style):
    (found,) = cut_after(math.inf, [[1] * 25], style, parts=cases).cases
    assert (found.verdict, found.pairs) == ("unchanged", pairs)
    assert cut_after(pairs - 1, [[1] * 25], style, parts=cases).exit_code == ExitCode.UNDECIDED


@pytest.mark.parametrize(
    ("ratios", "code"),
    [
        ([1.0, 1.08] * 13, ExitCode.OK),
        ([0.8, 1.25] * 13, ExitCode.UNDECIDED),
        ([1, 1, 4] * 9, ExitCode.UNDECIDED),
    ],
)
def test_an_inconclusive_case_passes_only_if_twice_the_threshold_is_ruled_out(ratios, code):
    report = cut_after(math.inf, [[1] * 25, ratios])
    assert [case.verdict for case in report.cases] == ["unchanged", "inconclusive"]
    assert report.exit_code == code
    assert [case.name for case in report.uncleared()] == ["case1"] * (code != ExitCode.OK)


@pytest.mark.parametrize("name", NOISES)
@pytest.mark.slow
def test_twice_the_threshold_rarely_passes_under_any_noise(name):
    passes = max(Tally.of(NOISES[name], cases=1, comparisons=100, factor=1.1).passed.values())
    assert passes <= (4 if "two" in name else 1)


@pytest.mark.parametrize("noise", ONLY_THE_SLOW_SPEED.values())
def test_a_head_that_keeps_only_the_slower_of_two_speeds_rarely_passes(noise):
    assert max(Tally.of(noise, cases=1, comparisons=200).passed.values()) < 10


@pytest.mark.parametrize(("other", "verdict"), [(1.0, "unchanged"), (1.3, "slower")])
def test_the_means_clear_a_case_whose_best_samples_scatter_and_hold_one_whose_best_samples_agree(
    other, verdict
):
    evidence = Evidence(Case("case", 0), 0.05)
    for pair, _ in (rounds := Rounds({evidence.case: evidence})):
        best = 1.1 ** (-1) ** pair if other == 1 else 1
        timings = (Timing(1, 1, [turn]) for turn in ([1, 2], [best, 3 * other - best]))
        evidence.add(*(Measurement(evidence.case, "ok", timing=timing) for timing in timings))
    (found,) = rounds.comparisons()
    assert (found.verdict, found.pairs) == (verdict, 5)
    assert found.ratio == pytest.approx(other)


@pytest.mark.parametrize(("ratios", "looks_slower"), [([3] * 3, True), ([1.07] * 3, True), ([1] * 3, False)])
def test_a_comparison_that_is_cut_before_it_has_enough_pairs_does_not_pass(ratios, looks_slower):
    report = cut_after(3, [ratios])
    assert report.exit_code == ExitCode.UNDECIDED
    assert ("looked slower" in report.cases[0].reason) == looks_slower


@pytest.mark.parametrize("name", NOISES)
def test_a_threefold_slowdown_passes_at_no_cut(name):
    tally = Tally.of(NOISES[name], cases=3, comparisons=10, factor=3)
    assert max(tally.cleared.values()) == max(tally.passed.values()) == 0
    assert tally.failed[UNCUT] == 10


def test_recorded_noise_clears_the_unchanged_and_hides_no_tenth():
    chance = Random(4)
    ends = [list(simulate(NOISES["recorded"], chance, 6, factor=1.1))[-1] for _ in range(25)]
    assert [found[0].verdict for found in ends] == ["slower"] * 25
    assert sum(case.verdict == "unchanged" for found in ends for case in found[1:]) >= 0.95 * 5 * 25


@pytest.mark.parametrize(
    ("factor", "threshold", "wanted"),
    [(1.1, 0.05, "slower"), (1.03, 0.02, "slower"), (0.9, 0.05, "faster"), (1.02, 0.05, "unchanged")],
)
def test_a_change_counts_once_it_passes_the_threshold(factor, threshold, wanted):
    chance = Random(2)
    ends = [list(simulate(NOISES["quiet"], chance, 1, factor, threshold))[-1] for _ in range(100)]
    assert sum(found.verdict == wanted for (found,) in ends) >= 97


def test_noise_is_inconclusive_and_not_a_pass():
    chance = Random(3)
    draws = ([chance.lognormvariate(math.log(1.1), 0.3) for _ in range(25)] for _ in range(200))
    verdicts = [cut_after(math.inf, [draw], parts=100).cases[0].verdict for draw in draws]
    assert verdicts.count("inconclusive") > 192
    assert verdicts.count("unchanged") <= 2


@pytest.mark.parametrize(("change", "wanted", "pairs"), [(0, "unchanged", 10), (0.1, "slower", 13)])
def test_one_freak_pair_does_not_leave_a_case_undecided(change, wanted, pairs):
    chance = Random(6)
    ratios = [0.08, *(chance.lognormvariate(change, 0.01) for _ in range(24))]
    (found,) = cut_after(math.inf, [ratios], parts=12).cases
    assert (found.verdict, found.pairs) == (wanted, pairs)


def test_the_script_prints_a_row_for_a_noise(capsys, monkeypatch):
    monkeypatch.setattr(gate_errors, "SIZES", [(1, 5)])
    monkeypatch.setattr(gate_errors, "SLOWED", (1, 4))
    gate_errors.main(["quiet"])
    assert capsys.readouterr().out.splitlines()[1].split() == ["quiet", "0", "5", *"000", "4"]
