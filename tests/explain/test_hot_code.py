"""Clues in machine code, on made-up samples."""

from collections import Counter

import pytest

from kernelwatch.explain.disassembly import Spot
from kernelwatch.explain.findings import hot_code
from kernelwatch.explain.findings.hot_code import hot_code_findings
from kernelwatch.model.profiles import MACHINE_CODE
from tests.support.profiles import profiled

VECTOR = {"256": 90, "256 arithmetic": 30, "single": 30}


def loop(function, samples, mix):
    return Spot(function, "/own/kernel.so", samples, Counter({"all": 100, **mix}))


@pytest.fixture
def kinds_found(monkeypatch):
    monkeypatch.setattr(hot_code, "spots_of", list)

    def find(base, head):
        seen = profiled(MACHINE_CODE, [base], [head], ratio=3.0)
        seen.is_own = lambda path: True
        return [each.kind for each in hot_code_findings(seen)]

    return find


@pytest.mark.parametrize(("mix", "is_lost"), [(VECTOR, False), ({"single": 30}, True)])
def test_a_loop_that_is_crowded_out_has_not_lost_its_vectors(kinds_found, mix, is_lost):
    head = [loop("run", 15, mix), loop("memcpy", 185, {})]
    assert ("vectors" in kinds_found([loop("run", 200, VECTOR)], head)) == is_lost


@pytest.mark.parametrize(("kept", "kind"), [(0, "precision"), (60, "other_precision")])
def test_an_estimate_in_single_precision_is_not_the_old_work(kinds_found, kept, kind):
    head = [loop("double_root", 200 - kept, {"double": 40, "single": 1}), loop("root", kept, {"single": 30})]
    assert kind in kinds_found([loop("root", 200, {"single": 30})], head)
