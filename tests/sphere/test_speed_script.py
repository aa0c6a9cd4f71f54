"""The script behind the documented figures, beside a peer that claims a fixed time."""

import sys

import pytest

from scripts.sphere_speed.__main__ import main

PEER = """#!/bin/sh
while read -r request; do
    if [ "$3" = ducc0 ]; then echo null; else echo 2.0; fi
done
"""


@pytest.fixture
def script(tmp_path, monkeypatch):
    (tmp_path / "python").write_text(PEER)
    (tmp_path / "python").chmod(0o755)
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["sphere_speed", *arguments])
        main()

    return run


def test_a_speed_up_is_the_peer_s_time_over_ours(script, capsys):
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
