"""The line that says how far a command has got."""

from types import SimpleNamespace

from kernelwatch.formatting import terminal


def test_a_pause_that_will_not_recur_is_left_out_of_the_time_left(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=iter([0, 0, 102, 104]).__next__)
    monkeypatch.setattr(terminal, "time", clock)
    list(terminal.progress([SimpleNamespace(name=name) for name in "abc"], paused_seconds=lambda: 100))
    assert capsys.readouterr().err == "[1/3] a\n[2/3] b (about 4 s left)\n[3/3] c (about 2 s left)\n"
