"""The check goes on past any job, ends in time, and never passes what it did not reach."""

import json
import sys
import time
from threading import Event

import psutil
import pytest

from scripts.gpu_check import cases, jobs
from scripts.gpu_check.jobs import Job, Result, Schedule, Step
from scripts.gpu_check.summary import Summary
from scripts.gpu_check.timer import agrees
from tests.kernels import under_sanitizer

STUBBORN = """
import signal, subprocess, time
signal.signal(signal.SIGINT, signal.SIG_IGN)
print(subprocess.Popen(["sleep", "600"], start_new_session=True).pid, flush=True)
time.sleep(600)
"""


def python(code):
    def work(shell):
        ended = shell.run(sys.executable, "-S", "-c", code)
        return Result("passed", "") if ended.code == 0 else ended.unexplained()

    return work


def run(folder, seconds, *steps):
    summary = Summary(folder / "out", "check")
    summary.steps = steps
    summary.save()
    Schedule({}, folder, time.monotonic() + seconds, summary.add, Event()).run(steps)
    records = json.loads((folder / "out/records.json").read_text())
    return summary, {record["job"]: record["status"] for record in records}


def test_a_failure_a_crash_and_a_hang_stop_nothing_else(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "GRACE_SECONDS", 0.1)
    troubled = [
        Job("hangs", python(STUBBORN)),
        Job("fails", python("raise SystemExit('no good')")),
        Job("crashes", python("import os; os.kill(os.getpid(), 9)")),
        Job("raises", lambda shell: shell.run("no-such-program")),
    ]
    summary, statuses = run(
        tmp_path, 6, Step("first", 1, troubled), Step("last", 1, [Job("good", python(""))])
    )
    assert list(statuses.values()) == ["not reached", "failed", "failed", "failed", "passed"]
    assert not summary.has_passed
    assert "fails: exit code 1: no good" in (tmp_path / "out/summary.txt").read_text()
    orphans = [
        int(line) for line in (tmp_path / "out/first.log").read_text().splitlines() if line.isdecimal()
    ]
    assert orphans
    assert all(not psutil.pid_exists(pid) or psutil.Process(pid).status() == "zombie" for pid in orphans)


def test_what_is_not_reached_is_listed_and_does_not_pass(tmp_path):
    summary, statuses = run(tmp_path, 0, Step("late", 1, [Job("good", python(""))]))
    assert (summary.has_passed, statuses) == (False, {"good": "not reached"})
    assert "late good: not started" in summary.headlines()[-1]


def test_an_extra_step_may_go_without_time_unless_it_is_all_that_was_asked_for(tmp_path):
    def extra(status):
        return Step("extra", 1, [Job("long", lambda _: Result(status, ""))], is_extra=True)

    def usual():
        return Step("usual", 1, [Job("good", python(""))])

    summary, statuses = run(tmp_path, 60, usual(), extra("not reached"))
    assert (summary.has_passed, statuses) == (True, {"good": "passed", "long": "skipped"})
    assert "--only extra --seconds" in (tmp_path / "out/summary.txt").read_text()
    assert not run(tmp_path, 60, usual(), extra("failed"))[0].has_passed
    assert not run(tmp_path, 60, Step("usual", 1, []), extra("not reached"))[0].has_passed


def test_the_sanitizer_leaves_out_gt4py(capsys):
    under_sanitizer.main("list", "cuda")
    listed = capsys.readouterr().out
    assert "gtbench cuda/kernel" in listed
    assert "gt4py" not in listed


def test_only_a_job_that_others_wait_for_is_held_to_half_of_its_step(tmp_path):
    def note_its_time(shell):
        return Result("passed", "", shell.deadline - time.monotonic())

    first, last = Job("first", note_its_time), Job("last", note_its_time)
    run(tmp_path, 1000, Step("only", 1, [first, last]))
    assert first.result.data <= 500 < last.result.data


def test_time_that_is_left_goes_to_a_job_that_was_cut_off(tmp_path):
    slow, quick = Job("slow", python("import time; time.sleep(1)")), Job("quick", python(""))
    summary, _ = run(tmp_path, 100, Step("short", 1, [slow]), Step("long", 999, [quick]))
    assert summary.has_passed
    assert (tmp_path / "out/short.log").read_text().count("[stopped]") == 1


@pytest.mark.parametrize(
    ("records", "code", "status"),
    [
        ({"a": "ok", "b": "ok"}, 0, "passed"),
        ({"a": "ok"}, 0, "failed"),
        ({"a": "ok"}, None, "not reached"),
        ({"a": "wrong"}, None, "failed"),
        ({"a": "ok", "b": "ok"}, -11, "failed"),
        ({"a": "ok", "b": "skipped: numba_cuda is not installed"}, 0, "failed"),
        ({"a": "ok", "b": "skipped: the CuPy variant of gemm_ex has no bfloat16"}, 0, "passed"),
        (dict.fromkeys("ab", "skipped: the CuPy variant of gemm_ex has no bfloat16"), 3, "skipped"),
    ],
)
def test_a_job_of_cases_passes_only_if_each_was_checked(monkeypatch, records, code, status):
    saved = [{"name": name, "status": text.split(":")[0], "reason": text} for name, text in records.items()]
    monkeypatch.setattr(cases, "saved_by", lambda *_: (jobs.Ended(code, ""), saved))
    assert cases._check(["run"], {"a", "b"}, None).status == status


def test_the_smallest_size_of_each_method_variant_and_dtype_is_chosen():
    def listed(title, size, dtype="float32"):
        return cases.Listed(f"{title}_{size}_{dtype}_cuda_cupy", "cuda/cupy", dtype, size)

    wanted = [listed("disco", "8x16_c200"), listed("disco", "90x180", "float16"), listed("triad", "999")]
    assert cases.smallest([listed("disco", "90x180"), listed("triad", "1000"), *wanted]) == wanted


@pytest.mark.parametrize(
    ("ours", "peer", "timer", "expected"),
    [
        (1002, 1010, "events", True),
        (1002, 1010, "host", False),
        (1100, 1010, "events", False),
        (500, 505, "events", False),
    ],
)
def test_timers_agree_only_with_each_other_and_with_the_kernels_length(ours, peer, timer, expected):
    assert agrees(1000, ours, peer, timer) == expected
