"""The jobs for PyTorch, Triton and JAX fail on the faults that they look for."""

import sys
from threading import Event

import pytest

from scripts.gpu_check import clocks, isolation, tf32
from scripts.gpu_check.jobs import EndOfJob, Shell
from scripts.gpu_check.scratch_project import Libraries, ScratchProject


@pytest.mark.parametrize(
    ("device", "host", "do_bench", "expected"),
    [
        (1000, 10, 1004, True),
        (3, 10, 7, True),
        (1500, 2500, 2500, True),  # the GPU waited for the host
        (2500, 2500, 1500, False),
        (500, 10, 1000, False),
        (None, 10, 10, False),
    ],
)
def test_do_bench_lies_between_the_device_time_and_the_sum_of_both(device, host, do_bench, expected):
    assert clocks.agrees(device, host, do_bench) == expected


@pytest.mark.parametrize(
    ("verdict", "verdicts", "reason", "expected"),
    [
        ("slower", {"device": "slower", "host": "unchanged"}, "its device time rose", True),
        ("unchanged", {"device": "slower", "host": "unchanged"}, "its device time rose", False),
        ("slower", {"device": "slower", "host": "slower"}, "its device time rose", False),
        ("slower", {"device": "slower"}, "its device time rose", False),
        ("slower", {"device": "slower", "host": "unchanged"}, None, False),
    ],
)
def test_the_gate_must_name_the_one_clock_that_moved(verdict, verdicts, reason, expected):
    case = {
        "verdict": verdict,
        "reason": reason,
        "clocks": {name: {"verdict": each} for name, each in verdicts.items()},
    }
    assert clocks.moved_alone("device", case) == expected


def test_first_calls_must_take_turns_and_tune_anew():
    def faults(starts, is_tuned=True):
        calls = [{"started": start, "ended": start + 1, "is_tuned": is_tuned} for start in starts]
        return " ".join(isolation.first_call_faults(calls))

    assert faults([6, 0, 2, 4]) == ""
    assert "overlapped" in faults([0, 2, 4, 0.5])
    assert "tuning" in faults([0, 2, 4, 6], is_tuned=False)
    assert "two pairs" in faults([0, 2])


@pytest.mark.parametrize(
    ("variant", "status", "reason", "counts"),
    [
        ("cudnn-tf32", "wrong", "TF32 would explain this", (0, 1)),
        ("cudnn-tf32", "ok", None, (0, 0)),
        ("cudnn-tf32", "wrong", "y is wrong", (1, 0)),
        ("cudnn-ieee", "wrong", "TF32 would explain this", (1, 0)),
    ],
)
def test_tf32_must_be_named_and_its_switch_must_work(variant, status, reason, counts):
    record = {"name": variant, "variant": variant, "status": status, "reason": reason}
    assert tuple(map(len, tf32.judge([record]))) == counts


def test_a_file_at_home_fails_a_job_and_a_missing_library_skips_it(tmp_path):
    shell, libraries = Shell({}, tmp_path, float("inf"), Event()), Libraries(sys.executable, "cpu")
    project = ScratchProject(shell, libraries, "tuners")
    assert project.result([], "", None).status == "passed"
    (tmp_path / "home/kernel.autotune.json").touch()
    assert project.result([], "", None)[:2] == (
        "failed",
        "1 files were written at home, such as kernel.autotune.json",
    )
    with pytest.raises(EndOfJob) as ended:
        libraries.require(shell, "json", "no_such_library")
    assert ended.value.result.status == "skipped" and "no_such_library" in ended.value.result.detail
