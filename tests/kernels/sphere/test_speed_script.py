"""The script behind the documented figures, beside a peer whose calls move its clock by a fixed time."""

import sys

import pytest

from kernelwatch.model.plan import Checking, Plan, Sampling
from kernelwatch.model.worker_options import Options
from scripts import common, sphere_speed

PEER = """import sys, time
from unittest import mock

now = [0.0]
time.perf_counter = lambda: now[0]


def two_seconds(*_, **__):
    now[0] += 2
    return mock.Mock()


torch, library = mock.MagicMock(), mock.MagicMock()
torch.autograd.grad = library.InverseRealSHT().float().side_effect = two_seconds
sys.modules.update({f"torch_harmonics{part}": library for part in ("", ".disco", ".attention")}, torch=torch)
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(PEER)
    (tmp_path / "python").write_text(
        f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{tmp_path}" exec "{sys.executable}" "$@"'
    )
    monkeypatch.setattr(common, "_options", Options)
    (tmp_path / "python").chmod(0o755)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sphere_speed", *arguments])
        sphere_speed.main()

    return run


def test_a_speed_up_is_the_peer_s_time_over_ours(script, capsys, monkeypatch):
    monkeypatch.setattr(sphere_speed, "CASES", [("isht", "12x24_b2")])
    monkeypatch.setattr(
        sphere_speed,
        "PLAN",
        Plan(checking=Checking(uses_reference=False), sampling=Sampling(warmup_seconds=0, iters=1)),
    )
    script("./python", "--device", "cpu/numpy", "--name", "isht", "--rounds", "1")
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("isht")]
    assert [row[2:4] for row in rows] == [["forward", "cpu/numpy"], ["backward", "cpu/numpy"]]
    for *_, ours, theirs, speed_up, _ in rows:
        assert float(theirs) == 2000
        assert float(speed_up.removesuffix("x")) == pytest.approx(2000 / float(ours), rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["."], ". is not a program"),
        (["./python", "--device", "numba"], "invalid choice: 'numba'"),
        (["./python", "--name", "dsico"], "--name dsico is in none of: sht_180x360_b8, "),
        (["./python", "--rounds", "0"], "--rounds is 0; expected 1 or more"),
    ],
)
def test_bad_arguments_are_named(script, capsys, arguments, message):
    with pytest.raises(SystemExit, match=r"^2$"):
        script(*arguments)
    assert message in capsys.readouterr().err
