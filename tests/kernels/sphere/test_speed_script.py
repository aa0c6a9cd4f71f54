"""The scripts behind the documented figures, beside peers whose calls move their clock by a fixed time."""

import sys

import pytest

from kernelwatch.model.plan import Checking, Plan, Sampling
from kernelwatch.model.worker_options import Options
from scripts import common, sphere_speed, transform_speed

PEER = """import os, sys, time
from unittest import mock

import numpy as np
from benchmarks.sphere import references

now, factor = [0.0], float(os.environ["PEER_FACTOR"])
time.perf_counter = lambda: now[0]


def slowly(result):
    now[0] += 2
    return result * factor


def tensor(values):
    each = mock.MagicMock()
    each.detach().numpy.return_value = values
    each.contiguous.return_value = each.requires_grad_.return_value = each
    return each


def isht(name, **gradient):
    return tensor(slowly(references.isht(x, (12, 24), **gradient)[name]))


def synthesis(map, alm, **_):
    square = np.zeros((6, 6), complex)
    square[np.triu_indices(6)] = alm[0]
    map[0] = slowly(references.isht(square.T, (12, 24))["y"])


x, grad_y = np.ones((2, 6, 6), complex), np.eye(12, 24)[None].repeat(2, 0)
torch, library, ducc0 = mock.MagicMock(), mock.MagicMock(), mock.Mock()
torch.randn_like.return_value = tensor(grad_y)
torch.autograd.grad = lambda *_, **__: [isht("grad_x", grad_y=grad_y)]
library.RealSHT().float().return_value = tensor(x)
library.InverseRealSHT().float().side_effect = lambda _: isht("y")
ducc0.sht.synthesis_2d = synthesis
sys.modules.update({f"torch_harmonics{part}": library for part in ("", ".disco", ".attention")})
sys.modules.update(torch=torch, ducc0=ducc0)
"""
BRIEF = Plan(checking=Checking(uses_reference=False), sampling=Sampling(warmup_seconds=0, iters=1))


@pytest.fixture
def script(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(PEER)
    (tmp_path / "python").write_text(
        f'#!/bin/sh\nPYTHONPATH="$PYTHONPATH:{tmp_path}:{common.ROOT}" exec "{sys.executable}" "$@"'
    )
    monkeypatch.setattr(common, "_options", Options)
    (tmp_path / "python").chmod(0o755)
    monkeypatch.chdir(tmp_path)

    def run(*arguments, module=sphere_speed, factor=1):
        monkeypatch.setenv("PEER_FACTOR", str(factor))
        monkeypatch.setattr(module, "PLAN", BRIEF)
        monkeypatch.setattr(sys, "argv", ["script", *arguments])
        module.main()

    return run


def test_a_speed_up_is_the_time_of_a_right_peer_over_ours(script, capsys, monkeypatch):
    monkeypatch.setattr(sphere_speed, "CASES", [("isht", "12x24_b2")])
    arguments = ("./python", "--device", "cpu/numpy", "--name", "isht", "--rounds", "1")
    script(*arguments)
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("isht")]
    assert [row[2:4] for row in rows] == [["forward", "cpu/numpy"], ["backward", "cpu/numpy"]]
    for *_, ours, theirs, speed_up, _ in rows:
        assert float(theirs) == 2000
        assert float(speed_up.removesuffix("x")) == pytest.approx(2000 / float(ours), rel=0.02)
    with pytest.raises(SystemExit, match="torch-harmonics gives another y"):
        script(*arguments, factor=1.01)


def test_a_specialist_s_error_is_measured_and_a_large_one_refused(script, capsys, monkeypatch):
    for name, value in {"SIZES": ["12x24_b2"], "WORKLOADS": ["isht"], "PEERS": ["ducc0"]}.items():
        monkeypatch.setattr(transform_speed, name, value)
    script("./python", module=transform_speed, factor=1 + 1000 * sys.float_info.epsilon)
    ours, theirs = [line.split() for line in capsys.readouterr().out.splitlines() if line.startswith("isht")]
    assert float(theirs[4]) == 2 * 2000  # a call for each field
    assert [int(ours[-2]), int(theirs[-2])] == pytest.approx([0, 1000], abs=20)
    with pytest.raises(SystemExit, match="ducc0 gives another isht"):
        script("./python", module=transform_speed, factor=1 + 1e-9)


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
