"""A trial is repeated until all sides are timed in the same way."""

import pytest

from kernelwatch.measuring import core
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement, RunConditions
from kernelwatch.model.timing import Timing

CASE = Case("a.b", 0)


def timed(*fallbacks):
    conditions = RunConditions(fallbacks=frozenset(fallbacks))
    return Measurement(CASE, "ok", timing=Timing(1, 1.0, [[1.0]]), conditions=conditions)


@pytest.fixture
def measured(monkeypatch):
    def run(*trials):
        """The measurements that count, and the fallbacks that each trial was asked for."""
        asked = []

        def run_trial(sides, case, observers, plan):
            asked.append(plan.fallbacks)
            return trials[len(asked) - 1]

        monkeypatch.setattr(core, "run_trial", run_trial)
        return next(core.measure_cases([], [CASE])), asked

    return run


def test_one_sides_fallback_is_used_on_all(measured):
    again = [timed("slow"), timed("slow")]
    assert measured([timed(), timed("slow")], again) == (again, [set(), {"slow"}])


def test_a_side_that_has_no_use_for_it_ends_the_repeats(measured):
    unlike = [timed(), timed("slow")]
    assert measured(unlike, unlike) == (unlike, [set(), {"slow"}])


@pytest.mark.parametrize("status", ["wrong", "failed", "timeout"])
def test_a_repeat_does_not_excuse_a_failure(measured, status):
    measurements, _ = measured([timed(), timed("slow"), Measurement(CASE, status)], [timed("slow")] * 3)
    assert [each.status for each in measurements] == ["ok", "ok", status]
