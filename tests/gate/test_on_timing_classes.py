"""The gate on timing classes, through real commits, environments and workers.

Kernels sleep, and changes are large, so that no verdict here depends on the machine's speed.
"""

import shlex
import signal
import time
from pathlib import Path

import psutil
import pytest

from support.projects import all_gone, finish, wait_until, write
from support.repositories import RIGHT

pytestmark = pytest.mark.slow

CLASSES = """
    class Double(_Toy):
        params = (["cpu/numpy"], ["float64"], ["1", "2", "3", "4", "5", "6", "7", "8"])
        tolerance = 1e4
        timeout = 5
        def kernel(self, x, y):
            self.require("toy").double(x, y)
        def setup(self, device, dtype, size):
            super().setup(device, dtype, size)
            if int(size) in getattr(self.require("toy"), "UNSUPPORTED", ()):
                raise NotImplementedError("no such device")

    class Added(_Toy):
        def setup(self, device, dtype, size):
            super().setup(device, dtype, size)
            self.require("toy.added")
"""
ONE = ("--bench", "double_1_")


def kernel(*faults, seconds=0.002):
    return f"import os, time\n{RIGHT}    time.sleep({seconds})\n" + "".join(
        f"    {each}\n" for each in faults
    )


def test_one_report_has_every_kind_of_verdict(repo):
    repo.configure(CLASSES, thresholds={"double_8": 0.9}, threshold=0.25, probes=True)
    base = repo.commit(kernel("if len(x) == 7: raise KeyError"))
    write(repo.folder / "toy/added.py", "")
    repo.configure(CLASSES.replace("1e4", "2e4"), threshold=0.8, probes=True)
    faults = [
        "if len(x) == 2: time.sleep(0.01)",
        "if len(x) == 3: y[0] = 0",
        "if len(x) == 4: y *= 1 + 1e-13",
        "if len(x) == 5: os.kill(os.getpid(), 11)",
        "if len(x) == 8: time.sleep(0.0008)",
    ]
    head = repo.commit(kernel(*faults) + "UNSUPPORTED = [6]\n")
    output = repo.asv("continuous", "HEAD", expect=1)

    report = repo.report()
    assert (report["base"], report["head"], report["exit_code"]) == (base, head, 1)
    cases = {case["name"].split("_float")[0]: case for case in report["cases"]}
    assert {name: case["verdict"] for name, case in cases.items()} == {
        "double_1": "unchanged",
        "double_2": "slower",
        "double_3": "wrong",
        "double_4": "less-accurate",
        "double_5": "failed",
        "double_6": "missing",
        "double_7": "fixed",
        "double_8": "unchanged",
        "added_100": "new",
    }
    assert 1 < cases["double_2"]["low"] < cases["double_2"]["ratio"] < cases["double_2"]["high"]
    assert (cases["double_1"]["threshold"], cases["double_8"]["threshold"]) == (0.25, 0.9)
    for said in ("SIGSEGV", "edits a tolerance in benchmarks/toy.py", "edits the gate's threshold"):
        assert said in output
    assert output.index("double_3_float64_cpu_numpy: wrong", output.index("Pair 1:")) < output.index(
        "Pair 2:"
    )
    assert (repo.folder / ".asv/reports/latest.md").read_text().startswith("**Failed: 1 wrong, 1 failed")
    assert not (repo.folder / ".asv/results").exists()

    repo.kernelwatch(*shlex.split(cases["double_3"]["reproduce"])[1:], expect=1)
    assert repo.verdicts() == {"double_3_float64_cpu_numpy": "wrong"}


def test_uncommitted_work_is_measured_whatever_other_copies_lie_about(repo):
    repo.configure(CLASSES, threshold=0.25)
    repo.commit(kernel())
    repo.asv("run", "--quick", "--bench", "'1'")  # leaves a copy in the shared environment
    write(repo.home / "elsewhere/toy/__init__.py", kernel())
    write(repo.folder / "toy/pause.py", "SECONDS = 0.01")
    write(repo.folder / "toy/__init__.py", "from toy.pause import SECONDS\n" + kernel(seconds="SECONDS"))
    status = repo.git("status", "--porcelain")
    output = repo.kernelwatch(
        "compare", "main", *ONE, "--save-markdown", "../out.md", expect=1, PYTHONPATH=repo.home / "elsewhere"
    )
    assert list(repo.verdicts().values()) == ["slower"]
    assert repo.git("status", "--porcelain") == status
    assert "the working tree" in (repo.folder.parent / "out.md").read_text()
    (base,), (head,) = repo.report()["sources"].values()
    assert f"head loaded {head}" in output
    assert [Path(source.split()[0], "pause.py").exists() for source in (base, head)] == [False, True]

    shadowed = repo.kernelwatch("compare", "main", *ONE, expect=3, ASV_PYTHONPATH=repo.home / "elsewhere")
    assert "not its own copy" in shadowed


def test_only_a_typed_factor_counts(repo):
    repo.configure(CLASSES, threshold=0.25)
    repo.commit(kernel())
    thresholds = []
    for typed in ([], ["--factor", "1.1"]):
        repo.asv("continuous", "main", "main", *ONE, "--quick", "--machine", "rig", *typed)
        thresholds.append(repo.report()["cases"][0]["threshold"])
    assert (thresholds, repo.report()["machine"]) == ([0.25, 0.1], "rig")


def test_nothing_to_compare_is_never_a_pass(repo):
    repo.configure(CLASSES)
    repo.commit()
    assert "no case is selected" in repo.asv("continuous", "main", "main", "--bench", "nothing", expect=3)
    repo.asv("continuous", "main", "main", expect=3, KERNELWATCH_MEMORY_GB=1e-9)
    assert set(repo.verdicts().values()) == {"skipped"}


def test_bad_arguments_get_one_line_and_a_commit_that_does_not_build_its_log(repo):
    repo.configure(CLASSES)
    repo.commit()
    for arguments in (["nowhere", "main"], ["main", "main", "-b", "("], ["main", "main", "-f", "0.5"]):
        assert len(repo.asv("continuous", *arguments, expect=2).strip().splitlines()) == 1
        assert repo.report()["exit_code"] == 2
    assert repo.kernelwatch("compare", "main..main", expect=2).count("\n") == 1
    repo.git("rm", "-r", "toy")
    repo.git("commit", "--message", "Lose the package")
    output = repo.asv("continuous", "HEAD", expect=3)
    assert "does not build" in output
    assert "FileNotFoundError" in output
    assert "FileNotFoundError" in repo.report()["log"]


def test_a_budget_or_ctrl_c_ends_a_stalled_comparison_with_a_report(repo, tmp_path):
    repo.configure(CLASSES.replace("timeout = 5", "timeout = 500"))
    repo.commit(kernel())
    stalled = tmp_path / "stalled"
    repo.commit(
        kernel("if len(x) == 1: y[0] = 0", f"if len(x) == 2: open('{stalled}', 'w'); time.sleep(400)")
    )
    process = repo.start_asv("continuous", "HEAD")
    wait_until(stalled.exists)
    workers = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGINT)
    assert finish(process).returncode == repo.report()["exit_code"] == 130
    assert workers
    assert all_gone(workers)

    started = time.monotonic()
    output = repo.kernelwatch("compare", "HEAD^", "HEAD", "--budget", "20", expect=1)
    assert time.monotonic() - started < 100  # the stall would last 400 s
    assert repo.verdicts()["double_1_float64_cpu_numpy"] == "wrong"
    assert repo.verdicts()["double_2_float64_cpu_numpy"] == "inconclusive"
    assert "the budget of 20 s ran out" in output


def test_find_blames_the_commit_or_says_that_none_is_to_blame(repo):
    repo.configure(CLASSES, threshold=0.25)
    commits = [repo.commit(kernel(seconds=seconds)) for seconds in (0.002, 0.002, 0.01, 0.01)]
    output = repo.asv("find", f"{commits[0]}..main", "double_1_")
    assert f"Greatest regression found: {commits[2][:8]}" in output
    assert "No commit is to blame" in repo.asv("find", f"{commits[2]}..main", "double_1_")
    assert not (repo.folder / ".asv/results").exists()


def test_calibrate_counts_what_the_workers_found(repo):
    repo.configure(CLASSES)
    repo.commit(kernel())
    options = ["--trials", "3", "--threshold", "0.3", "--slowdowns", "0.01", "0.9", "--size", "1", "2"]
    output = repo.kernelwatch("calibrate", *options)
    rows = [line.split() for line in output.splitlines()]
    assert "False alarms: 0 of 3 comparisons" in output
    assert ["+1.0%", "0", "of", "3", "0%", "0"] in rows
    assert ["+90.0%", "3", "of", "3", "100%", "0"] in rows
    assert "supports a threshold of" in output
