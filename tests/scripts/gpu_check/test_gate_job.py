"""The GPU check tells a gate that had no time from one that went wrong."""

import pytest

from scripts.gpu_check.gate import judged


@pytest.mark.parametrize(
    ("problem", "status"),
    [
        (
            "the budget of 6 s ran out while the commits were being installed or the suite imported",
            "not reached",
        ),
        ("the suite imports on neither commit: no module", "failed"),
    ],
)
def test_a_gate_that_compared_nothing_never_passes(problem, status):
    report = {"cases": [], "problem": problem, "headline": "No verdict: nothing was compared."}
    assert judged(report, has_right_code=False, verdict="unchanged").status == status
