"""A disturbed time is taken again once the machine is calm, and the wait for that is bounded."""

import itertools
import json
import re
import sys
from types import SimpleNamespace

import pytest

from kernelwatch.measuring import retakes
from kernelwatch.measuring.hardware import load
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement, RunConditions
from kernelwatch.model.sources import TIMING_CLASSES
from kernelwatch.model.timing import Timing
from support.projects import write

CASE = Case("suite.Kernel.time_forward", 0, "kernel", "cpu/numpy", "float32", "100", source=TIMING_CLASSES)


def timed(seconds, was_busy):
    return Measurement(
        CASE,
        "ok",
        timing=Timing(1, seconds, host_blocks=[[seconds]]),
        conditions=RunConditions(was_busy=was_busy),
    )


@pytest.fixture
def machine(monkeypatch):
    """Its clock moves only in sleep, and it is busy until `calm_from`."""
    state = SimpleNamespace(now=0.0, calm_from=0.0)
    sleep = lambda seconds: setattr(state, "now", state.now + seconds)  # noqa: E731
    monkeypatch.delenv("KERNELWATCH_CALM_WAIT")
    monkeypatch.setattr(retakes, "time", SimpleNamespace(monotonic=lambda: state.now, sleep=sleep))
    monkeypatch.setattr(load, "time", retakes.time)
    monkeypatch.setattr(load, "busy_seconds", lambda: 1000 * min(state.now, state.calm_from))
    return state


@pytest.mark.parametrize(
    ("calm_from", "later", "expected"),
    [
        (5, [timed(2, False)], (2, False)),
        (0, [timed(9, True), timed(12, False)], (12, False)),
        (0, [timed(9, True), timed(12, True)], (9, True)),
        (0, [Measurement(CASE, "wrong")], (None, False)),
        (1e6, [], (10, True)),
    ],
)
def test_what_stays(machine, calm_from, later, expected):
    machine.calm_from, found, left = calm_from, [timed(1, False), timed(10, True)], iter(later)
    retakes.retake(found, lambda case: next(left), retakes.Patience())
    assert [(each.timing and each.timing.median, each.conditions.was_busy) for each in found] == [
        (1, False),
        expected,
    ]
    assert next(left, None) is None and machine.now <= 10


def test_a_long_run_waits_longer_but_only_once(machine):
    patience = retakes.Patience()
    machine.now, machine.calm_from = 1000, 1e6
    assert not any(itertools.starmap(patience.wait_for_calm, [()] * 4))
    assert 1120 <= machine.now <= 1121


# The harness sees a busy machine during each case's first setup, and a calm one otherwise.
LOAD = """
import os, pathlib, psutil, types
def cpu_times(percpu):
    setups = pathlib.Path(os.environ["HOME"]).glob("busy-*")
    return [types.SimpleNamespace(user=1e4 * len(list(setups)))] * os.cpu_count()
psutil.cpu_times = cpu_times
"""
SUITE = """
def seconds(name):
    path = f"{os.environ['HOME']}/busy-{name}-{os.environ['RUN']}"
    is_first = not os.path.exists(path)
    open(path, "w").close()
    return 0.05 if is_first else 0.001

class Ours(_Toy):
    def setup(self, *params):
        super().setup(*params)
        self.seconds = seconds("ours")
    def kernel(self, x, y):
        time.sleep(self.seconds)
        y[:] = 2 * x

class Plain:
    rounds, repeat, number, warmup_time = 1, 1, 1, 0
    def setup(self): self.seconds = seconds("plain")
    def time_sleep(self): time.sleep(self.seconds)

def track_some(n):
    return n
track_some.params = [1, 2]
def skip(n):
    if n == 2 and os.environ["RUN"] == "first": raise NotImplementedError
track_some.setup = skip
"""


@pytest.mark.slow
def test_both_commands_take_it_again_and_a_calm_time_in_the_history_stays(repo, tmp_path):
    write(tmp_path / "load/sitecustomize.py", LOAD)
    repo.configure(SUITE)
    commit = repo.commit()
    variables = {"PYTHONPATH": tmp_path / "load", "KERNELWATCH_CALM_WAIT": 5}
    run = ["run", f"-Eexisting:{sys.executable}", "--set-commit-hash", commit]

    def times():
        return [repo.values(commit, name)[0] for name in ("Ours.time_forward", "Plain.time_sleep")]

    repo.asv(*run, RUN="first", **variables)
    calm = times()
    assert max(calm) < 0.04
    assert repo.stored("*/*.kernelwatch")["plain"] == {"toy.track_some(2)": "skipped"}
    output = repo.asv(*run, RUN="second", **variables | {"KERNELWATCH_CALM_WAIT": 0})
    assert times() == calm
    assert output.count("was disturbed this time") == 2
    assert "cpu/numpy?" in output and "\n? 1 case: other processes kept" in re.sub(" +", " ", output)
    assert repo.stored("*/*.kernelwatch")["plain"] == {}

    repo.kernelwatch("run", "--name", "ours", "--save-json", "out.json", RUN="third", **variables)
    (record,) = json.loads((repo.folder / "out.json").read_text())
    assert record["fwd_ms"] < 40 and not record["notes"]
