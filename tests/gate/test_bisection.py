import pytest

from kernelwatch.gate.bisection import bisect
from kernelwatch.verdicts.comparison import Comparison


def traced(times):
    def compare(base, head):
        if None in (times[base], times[head]):
            return None
        ratio = times[head] / times[base]
        return Comparison(name="a", verdict="slower" if ratio > 1.05 else "unchanged", ratio=ratio)

    commits = list(range(len(times)))
    found = bisect(commits, compare(0, commits[-1]), compare)
    return list(found.suspects), found.step.verdict


@pytest.mark.parametrize("culprit", range(1, 9))
def test_a_search_finds_the_step_wherever_it_is(culprit):
    assert traced([1.0] * culprit + [1.3] * (9 - culprit)) == ([culprit], "slower")


def test_a_search_takes_the_larger_step_and_blames_no_drift():
    assert traced([1, 1.1, 1.1, 1.1, 1.1, 2, 2]) == ([5], "slower")
    assert traced([1, 1, None, None, 2, 2]) == ([2, 3, 4], "slower")
    assert traced([1.02**step for step in range(9)])[1] == "unchanged"
