"""Paired series with known changes, and noise of the size that their intervals claim."""

import math
import random

import pytest

from kernelwatch.history.paired_ratios import (
    BY_DEVICE,
    BY_HOST,
    ON_AVERAGE,
    Pairing,
    as_new_anchor,
    as_origin,
)
from kernelwatch.history.paired_series import stretches_in
from kernelwatch.history.points import Conditions, Point
from kernelwatch.history.regressions.paired import paired_regressions
from kernelwatch.verdicts.statistics import Estimate

TRIALS = 200


def name(position):
    return f"{position:040d}"


def point(position, ratio, error=0.007, average=None, **more):
    ratios = {
        BY_HOST: Estimate.of(math.log(ratio), error),
        ON_AVERAGE: Estimate.of(math.log(average or ratio), error),
    }
    pairing = Pairing(version="1", anchor=name(0), origin=name(0), ratios=ratios, pairs=3, **more)
    return Point(name(position), ratio, None, Conditions("ok", "1"), {}, 0, {}, "box", pairing)


def found_in(points, accepted=()):
    (stretch,) = stretches_in(points)
    found = paired_regressions(stretch, 0.05, lambda _, after: int(after.commit) in accepted)
    return [(each.kind, int(each.before.commit) + 1, int(each.after.commit)) for each in found]


def series(factors, noise=0.0, seed=0, length=40):
    chance, level, points = random.Random(seed), 1.0, []
    for position in range(length):
        level *= factors.get(position, 1)
        points.append(point(position, level * chance.lognormvariate(0, noise)))
    return points


def creep(first, count=10, factor=1.01):
    return dict.fromkeys(range(first, first + count), factor)


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ({39: 1.08}, [("slower", 39, 39)]),
        ({1: 1.08}, [("slower", 1, 1)]),
        ({10: 1.08, 11: 1.08}, [("slower", 10, 10), ("slower", 11, 11)]),
        ({10: 1.3, 11: 1 / 1.3}, []),
        ({10: 0.5, 20: 1.2}, [("slower", 20, 20)]),
        ({10: 1.03}, []),
        (creep(10), [("creep", 10, 19)]),
        (creep(30), [("creep", 30, 39)]),
        (creep(10) | {30: 0.9}, []),
        (creep(10) | {3: 1.08, 30: 1.08}, [("slower", 3, 3), ("creep", 10, 19), ("slower", 30, 30)]),
        (creep(2) | creep(25), [("creep", 2, 11), ("creep", 25, 34)]),
        (creep(2, factor=1.012) | creep(14, factor=1 / 1.012) | creep(27), [("creep", 27, 36)]),
        (creep(2) | {15: 1 / 1.01**10} | creep(27), [("creep", 27, 36)]),
        (creep(2) | {15: 1.3, 20: 1 / 1.01**10}, [("slower", 15, 15)]),
        ({21: 1.3, 25: 1.15, 29: 1 / 1.3}, [("slower", 25, 25)]),
        ({5: 1.5, 15: 0.9}, [("slower", 5, 5)]),
        ({5: 1.1, 10: 1.2, 15: 0.5}, []),
        (creep(10, factor=0.99), []),
    ],
)
def test_what_is_open(factors, expected):
    assert found_in(series(factors)) == expected


def test_noise_raises_no_alarm_and_hides_neither_a_step_nor_a_creep():
    flat, step, ramp = (
        [found_in(series(factors, 0.007, seed)) for seed in range(TRIALS)]
        for factors in ({}, {20: 1.08}, creep(15))
    )
    assert not any(flat)
    assert sum(each == [("slower", 20, 20)] for each in step) >= 0.98 * TRIALS
    placed = (
        len(each) == 1 and each[0][0] == "creep" and 12 <= each[0][1] <= 18 and 21 <= each[0][2] <= 27
        for each in ramp
    )
    assert sum(placed) >= 0.95 * TRIALS


def test_accepted_changes_add_up_to_no_creep():
    points = series({10: 1.04, 20: 1.04})
    assert [kind for kind, *_ in found_in(points)] == ["creep"]
    assert found_in(points, accepted={10}) == []


def test_copies_of_one_vague_measurement_do_not_make_it_sure():
    copies = [point(position, 1.07, error=0.03, same_as=name(5)) for position in range(6, 40)]
    assert found_in([*series({}, length=5), point(5, 1.07, error=0.03), *copies]) == []


def test_a_cost_that_spares_the_fastest_calls_is_found():
    assert found_in([point(at, 1, average=1 + (at >= 7)) for at in range(12)]) == [("slower", 7, 7)]


def test_a_rise_of_the_device_time_is_found_behind_a_longer_host_time():
    points = [point(position, 1.0) for position in range(20)]
    for position, each in enumerate(points):
        ratio = 1.1 if position >= 12 else 1.0
        each.pairing.ratios[BY_DEVICE], each.metrics["device_time"] = (
            Estimate.of(math.log(ratio), 0.007),
            ratio / 5,
        )
    (stretch,) = stretches_in(points)
    (found,) = paired_regressions(stretch, 0.05, lambda *_: False)
    assert (int(found.after.commit), found.old, found.new) == pytest.approx((12, 0.2, 0.22))
    assert "its device time rose" in found.reason


def test_a_linked_anchor_continues_the_series_and_an_unlinked_one_starts_another():
    early = series({3: 1.02}, length=6)
    linked = as_new_anchor(
        name(6), [(early[-1].pairing, {BY_HOST: Estimate.of(math.log(1.1), 0.003)})], 12, "why"
    )
    assert linked.level(BY_HOST).ratio == pytest.approx(1.02 * 1.1)
    assert found_in([*early, point(6, 1)._replace(pairing=linked)]) == [("slower", 6, 6)]
    assert len(stretches_in([*early, point(6, 1)._replace(pairing=as_origin(name(6), "1"))])) == 2
