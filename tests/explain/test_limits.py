"""Which cases the gate profiles, and what it says of the others."""

from types import SimpleNamespace

import pytest

from kernelwatch.explain.explainer import Explainer
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.traces import Reach
from kernelwatch.verdicts.comparison import Comparison
from support.pull_requests import PullRequest


class MadeUpGate:
    """Each case calls the function that its name starts with, and is faster than the case before it."""

    def __init__(self, change, names, seconds=1.0, profilers=99, call_seconds=0.1):
        self._change, self._seconds, self._profilers, self.profiled = change, seconds, profilers, []
        known = SimpleNamespace(mistakes=None, deciding_metric=None, call_seconds=call_seconds)
        self.evidence = {Case(name, 0): known for name in names}

    def comparisons(self):
        return [
            Comparison(name=case.name, verdict="slower", ratio=99.0 - at, pairs=5, to_accept="^a$")
            for at, case in enumerate(self.evidence)
        ]

    def reach_of(self, case):
        return Reach([self._change.run(side, "import lib", f"lib.{case.name[0]}()")[0] for side in (0, 1)])

    def profile(self, case, roles, profilers, seconds):
        self.profiled.append(case.name)
        profiles = {name: [] for name in profilers[: self._profilers]}
        return [Measurement(case, "ok", profiles=profiles, profile_seconds=self._seconds) for _ in roles]

    def explained(self):
        explainer = Explainer(self, self._change.change, [])
        explainer.profile_failures()
        explainer.add_unprofiled(False)
        return explainer.explanations.by_case


@pytest.fixture(scope="module")
def change(tmp_path_factory):
    files = {"lib/__init__.py": "def f(): return 1\ndef g(): return 1\n"}
    change = PullRequest(tmp_path_factory.mktemp("change"), files)
    change.commit("Both", {"lib/__init__.py": ("1", "2")})
    return change.build()


def test_each_cause_is_profiled_before_any_is_profiled_twice(change):
    gate = MadeUpGate(change, ["f1", "f2", "f3", "f4", "g1", "g2"])
    explained = gate.explained()
    assert gate.profiled == ["f1", "g1", "f2"]
    assert explained["g2"].findings[0].text.startswith("It runs `g` in")
    assert explained["g2"].unexamined == "It was not profiled, since it runs the same edit as `g1`."
    assert not explained["g1"].unexamined


def test_when_the_time_is_spent_the_edits_are_still_named_and_so_is_what_was_left_out(change):
    explained = MadeUpGate(change, ["f1", "g1"], seconds=30, profilers=6).explained()
    assert explained["f1"].unexamined.startswith("Nothing looked at its launches, machine code, ")
    assert explained["g1"].unexamined.startswith("It was not profiled")
    assert all(each.has_more_to_show and each.findings for each in explained.values())


def test_a_very_long_call_is_left_to_the_command(change):
    gate = MadeUpGate(change, ["f1"], call_seconds=40)
    assert "its call is too long" in gate.explained()["f1"].unexamined and not gate.profiled
