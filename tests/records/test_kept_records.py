"""`kernelwatch run` loses no record to a signal or a full disk, and leaves no process."""

import errno
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from kernelwatch.cli import main
from kernelwatch.records.csv_reader import read_rows
from kernelwatch.system.files import write_together
from kernelwatch.system.interrupts import interruptible, uninterrupted
from support.projects import all_gone, finish, make_project, start, wait_until, write

SPAWNING = """
    import subprocess
    def spawn():
        subprocess.Popen(["/bin/sleep", "600"], env={})
        script = f"/bin/sleep 600 & echo $! >> {os.environ['FOLDER']}/orphans"
        subprocess.run(["/bin/sh", "-c", script], env={}, start_new_session=True)

    _Toy.shares_process = True  # so that the first case's worker stays, suspended

    class Done(_Toy):
        params = (["cpu/numba"], ["float64"], ["100"])
        def setup(self, *params):
            super().setup(*params)
            spawn()

    class Endless(_Toy):
        def kernel(self, x, y):
            spawn()
            open(os.environ["FOLDER"] + "/started", "w").close()
            time.sleep(600)
"""


def started_by(process, folder):
    wait_until((folder / "started").exists)
    orphans = [psutil.Process(int(pid)) for pid in (folder / "orphans").read_text().split()]
    assert len(orphans) == 2
    return psutil.Process(process.pid).children(recursive=True) + orphans


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_descendant_outlives_the_command_and_ctrl_c_keeps_results(tmp_path, how):
    process = start(
        make_project(tmp_path, SPAWNING), "kernelwatch", "run", "--save-csv", "out.csv", FOLDER=tmp_path
    )
    descendants = started_by(process, tmp_path)
    assert [each.status() for each in descendants].count(psutil.STATUS_STOPPED) == 2
    process.send_signal(how)
    result = finish(process)
    wait_until(lambda: all_gone(descendants), seconds=10)
    if how == signal.SIGINT:
        assert result.returncode == 130
        assert [row["workload"] for row in read_rows(tmp_path / "out.csv")] == ["done"]


@pytest.mark.slow
def test_closing_the_terminal_keeps_results(tmp_path):
    terminal, theirs = pty.openpty()

    def log_in():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os.login_tty(theirs)

    command = [sys.executable, "-m", "kernelwatch", "run", "--save-csv", "out.csv"]
    variables = os.environ | {"FOLDER": str(tmp_path)}
    process = subprocess.Popen(
        command, cwd=make_project(tmp_path, SPAWNING), env=variables, preexec_fn=log_in
    )
    os.close(theirs)
    descendants = started_by(process, tmp_path)
    os.close(terminal)
    assert process.wait(60) == 130
    wait_until(lambda: all_gone(descendants), seconds=10)
    assert [row["workload"] for row in read_rows(tmp_path / "out.csv")] == ["done"]


def test_a_signal_waits_for_a_save_and_one_that_is_ignored_stays_so():
    earlier, steps = signal.signal(signal.SIGHUP, signal.SIG_IGN), []
    try:
        with interruptible():
            signal.raise_signal(signal.SIGHUP)
            with pytest.raises(KeyboardInterrupt), uninterrupted():
                signal.raise_signal(signal.SIGTERM)
                steps.append("saved")
            signal.raise_signal(signal.SIGTERM)
            steps.append("wound up")
    finally:
        signal.signal(signal.SIGHUP, earlier)
    assert steps == ["saved", "wound up"]


def test_a_full_disk_replaces_neither_of_two_files(tmp_path):
    write(tmp_path / "first", "old")
    with pytest.raises(OSError, match="cannot write /dev/full: No space left on device"):
        write_together({tmp_path / "first": b"new", Path("/dev/full"): b"new"})
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("first", "old")]


def test_a_full_disk_is_found_before_the_run(tmp_path, monkeypatch, capsys):
    def full(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("kernelwatch.system.files.TemporaryFile", full)
    monkeypatch.chdir(make_project(tmp_path, "class Fine(_Toy): pass"))
    assert main(["run", "--save-csv", "new/out.csv"]) == 2
    assert capsys.readouterr() == ("", "kernelwatch: cannot write new/out.csv: No space left on device\n")


@pytest.mark.slow
def test_a_failed_save_or_an_odd_death_costs_nothing_else_and_a_missing_kernel_fails(
    tmp_path, monkeypatch, capsys
):
    classes = """
        import signal
        class Moved(_Toy):
            def setup(self, *params):
                super().setup(*params)
                self.require("toy.kernel")
        class Fine(_Toy): pass
        class Dies(_Toy):
            def kernel(self, x, y): os.kill(os.getpid(), signal.SIGRTMIN + 3)
    """
    for name in ("__init__", "kernel"):
        write(tmp_path / f"toy/{name}.py", "")
    monkeypatch.chdir(make_project(tmp_path, classes))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    assert main(["run", "--save-json", "/dev/full", "--save-csv", "times.csv"]) == 2
    printed = capsys.readouterr()
    (rescued,) = tmp_path.glob("kernelwatch-rescued-*")
    assert f"the worker died of signal {signal.SIGRTMIN + 3} (Real-time signal 3)" in printed.out
    assert printed.err.endswith(f"No space left on device; this run's records are in {rescued}\n")
    assert [each["status"] for each in json.loads((rescued / "full").read_text())] == ["ok", "ok", "failed"]

    (tmp_path / "toy/kernel.py").rename(tmp_path / "toy/renamed.py")
    make_project(tmp_path, classes.partition("class Fine")[0])
    assert main(["run", "--reference-csv", "times.csv"]) == 1
    printed = capsys.readouterr().out
    assert "moved_100_float64_cpu_numpy: missing, though the reference has its time" in printed
    assert "fine_100_float64_cpu_numpy: in the reference, but not in the suite" in printed
