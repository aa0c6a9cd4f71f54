"""A timer call that a change renames is followed to its new name."""

import pytest

from kernelwatch.gate.renamed_calls import renamed_calls
from kernelwatch.model.cases import Case
from kernelwatch.model.sources import TIMER_SCRIPTS


def cases(calls):
    return {f"a.py::{call}": Case(call, 0, source=TIMER_SCRIPTS) for call in calls.split()}


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("f[n=1] g[n=1]", "h[n=1] g[n=1]", {"f[n=1]": "h[n=1]"}),
        ("f[n=1] f[n=2]", "f[size=2] f[size=1]", {"f[n=1]": "f[size=1]", "f[n=2]": "f[size=2]"}),
        ("f g", "x y", {"f": "x", "g": "y"}),
        ("softmax matmul", "matmul_v2 softmax_v2", {"softmax": "softmax_v2", "matmul": "matmul_v2"}),
        ("softmax f", "x softmax_v2", {"softmax": "softmax_v2", "f": "x"}),
        ("softmax", "reference fused_softmax", {"softmax": "fused_softmax"}),
        ("softmax_old softmax", "softmax2", {"softmax": "softmax2"}),
        ("softmax", "x y", {}),
        ("f[n=1]", "f[n=2]", {}),
    ],
)
def test_a_call_is_paired_with_its_successor_at_the_same_point(before, after, expected):
    renamed = renamed_calls(cases(before), cases(after))
    assert {old.removeprefix("a.py::"): case.benchmark for old, case in renamed.items()} == expected
