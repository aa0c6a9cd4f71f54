"""The order and the number of blocks, on a simulated clock."""

import random
from collections import Counter
from itertools import cycle
from types import SimpleNamespace

import pytest

from kernelwatch.measuring import scheduler
from kernelwatch.model.plan import Schedule
from kernelwatch.model.timing import Timing

BLOCK_SECONDS = 1 / 64
PAIRED = Schedule(blocks=2, precision=0.01, trial_seconds=1.0, shortest_trial_seconds=0)


@pytest.fixture
def order_of(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def run(schedule, **samples):
        """Each side cycles through its samples. None is a failure."""
        timings, left = {name: Timing(1, 1.0) for name in samples}, {k: cycle(v) for k, v in samples.items()}
        order = ""
        for side in scheduler.block_order(timings, schedule):
            order, clock.now = order + side, clock.now + BLOCK_SECONDS
            if (sample := next(left[side])) is None:
                del timings[side]
            else:
                timings[side].host_blocks.append([sample])
        return order

    return run


def test_every_other_round_is_reversed_and_any_side_may_lead(order_of):
    order = order_of(Schedule(blocks=200), a=[1], b=[1], c=[1])
    rounds = [order[at : at + 3] for at in range(0, len(order), 3)]
    assert len(rounds) == 200 and [each[::-1] for each in rounds[::2]] == rounds[1::2]
    assert {each[0] for each in rounds[::2]} == set("abc")


@pytest.mark.parametrize(
    ("schedule", "blocks"),
    [
        (Schedule(blocks=0), 0),
        (Schedule(blocks=3, trial_seconds=BLOCK_SECONDS), 3),
        (Schedule(blocks=3, trial_seconds=8 * BLOCK_SECONDS), 8),
        (Schedule(blocks=3, most_blocks=5, trial_seconds=60), 5),
    ],
)
def test_a_lone_side_takes_its_least_and_goes_on_while_there_is_time(order_of, schedule, blocks):
    assert order_of(schedule, a=[1]) == "a" * blocks


def test_a_pair_ends_when_its_ratio_is_known_or_else_when_its_time_is_up(order_of):
    assert Counter(order_of(PAIRED, a=[1], b=[2])) == {"a": 6, "b": 6}
    assert Counter(order_of(PAIRED, a=[1], b=[1, 2])) == {"a": 32, "b": 32}
    assert Counter(order_of(PAIRED, a=[1], b=[0])) == {"a": 32, "b": 32}  # which has no ratio


def test_a_side_that_is_left_alone_still_takes_its_least_blocks(order_of):
    assert Counter(order_of(PAIRED, a=[None], b=[1])) == {"a": 1, "b": 2}
    assert Counter(order_of(PAIRED, a=[None], b=[1, None])) == {"a": 1, "b": 2}


def test_the_callers_seed_is_left_alone(order_of):
    before = random.getstate()
    order_of(PAIRED, a=[1], b=[2])
    assert random.getstate() == before
