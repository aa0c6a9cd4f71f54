"""`asv run` loses no result to another run, a signal, a failure or a full disk."""

import hashlib
import json
import math
import re
import signal
import sys

import psutil
import pytest

from kernelwatch.system.locks import locked
from support.projects import all_gone, finish, wait_until

pytestmark = pytest.mark.slow

# The variable ACT says what each case does; one that it does not name works.
SUITE = """
    import subprocess
    def act(name):
        what = dict(each.split("=") for each in os.environ.get("ACT", "").split()).get(name)
        folder = os.environ["HOME"]
        open(f"{folder}/ran", "a").write(f"{name} ")
        if what == "skip": raise NotImplementedError
        if what == "fail": raise MemoryError
        if what == "block" and not os.path.exists(f"{folder}/blocked"):
            path = f"{folder}/../repo/.asv/results/box"
            os.rename(path, f"{folder}/blocked"); open(path, "w").close()
        if what == "wait":
            subprocess.Popen(["/bin/sleep", "600"], env={}, start_new_session=True, stdout=-3, stderr=-3)
            open(f"{folder}/waiting", "w").close()
            while not os.path.exists(f"{folder}/go"): time.sleep(0.02)
        return what

    class Ours(_Toy):
        params = (["cpu/numpy"], ["float64"], ["1", "2", "3"])
        def setup(self, device, dtype, size):
            super().setup(device, dtype, size)
            self.factor = 3 if act(f"ours{size}") == "wrong" else 2
        def kernel(self, x, y): np.multiply(x, self.factor, out=y)

    class Plain:
        params = [1, 2]
        def setup(self, n): act(f"plain{n}")
        def track_n(self, n): return n
"""
TIME, ERROR, PLAIN = "Ours.time_forward", "Ours.track_forward_error", "Plain.track_n"


class Runs:
    def __init__(self, repo):
        repo.configure(SUITE)
        self.repo, self.commit = repo, repo.commit()
        self.flags = ["run", f"-Eexisting:{sys.executable}", "--machine=box", "-a", "warmup_time=0"]
        self.flags += ["--set-commit-hash", self.commit]

    def run(self, *flags, act="", expect=0):
        (self.repo.home / "ran").write_text("")
        return self.repo.asv(*self.flags, *flags, ACT=act, expect=expect)

    def start_waiting(self, *flags, act):
        (self.repo.home / "waiting").unlink(missing_ok=True)
        process = self.repo.start_asv(*self.flags, *flags, ACT=act)
        wait_until(lambda: (self.repo.home / "waiting").exists() or process.poll() is not None)
        return process, psutil.Process(process.pid).children(recursive=True)

    def ran(self):
        return set((self.repo.home / "ran").read_text().split())

    def values(self, benchmark):
        return self.repo.values(self.commit, benchmark)

    def states(self, benchmark):
        values = self.values(benchmark)
        return " ".join("none" if each is None else "nan" if math.isnan(each) else "ok" for each in values)

    def statuses(self):
        return " ".join(
            case["status"] for _, case in sorted(self.repo.stored("*/*.kernelwatch")["cases"].items())
        )


@pytest.fixture
def runs(repo):
    return Runs(repo)


def test_overlapping_runs_keep_each_others_cases_and_reruns_erase_nothing(runs):
    first, _ = runs.start_waiting("--bench", r"'1'\)|\(1\)", act="ours1=wait")
    runs.run("--bench", r"'[23]'\)|\(2\)")
    (runs.repo.folder / ".asv/results/benchmarks.json").write_text('{"version": 2}')  # another suite's
    (runs.repo.home / "go").touch()
    assert finish(first).returncode == 0
    assert (runs.states(TIME), runs.statuses(), runs.values(PLAIN)) == ("ok ok ok", "ok ok ok", [1, 2])
    assert f"toy.{TIME}" in runs.repo.stored("benchmarks.json")
    assert len(runs.repo.stored("durations.kernelwatch")["seconds"]) == 4
    assert not list(runs.repo.folder.glob(".asv/results/**/.*"))

    times = runs.values(TIME)
    output = runs.run(act="ours1=fail ours2=skip ours3=wrong plain1=fail plain2=skip", expect=2)
    assert "failed: MemoryError" in output
    assert "the earlier result is kept" in output
    assert (runs.values(TIME), runs.statuses(), runs.values(PLAIN)) == (
        [*times[:2], None],
        "ok ok wrong",
        [1, 2],
    )
    assert runs.values(ERROR)[:2] == [0, 0]

    skips = "ours1=skip ours2=skip ours3=skip plain1=skip plain2=skip"
    assert "every selected case was skipped" in runs.run(act=skips, expect=3)
    assert (runs.values(TIME), runs.statuses()) == ([*times[:2], None], "ok ok wrong")


def test_signals_keep_what_was_finished_and_skip_existing_does_the_rest(runs):
    for how, waiting, flag in [(signal.SIGHUP, "ours2", ""), (signal.SIGTERM, "plain2", "-commits")]:
        process, started = runs.start_waiting(f"--skip-existing{flag}", act=f"{waiting}=wait")
        for _ in range(20):
            process.send_signal(how)
        result = finish(process)
        assert (result.returncode, "Traceback" in result.stdout + result.stderr) == (1, False)
        wait_until(lambda: all_gone(started), seconds=10)  # noqa: B023
        assert runs.states(TIME) == ("ok nan nan" if how == signal.SIGHUP else "ok ok ok")
    assert (runs.states(PLAIN), (runs.repo.home / "ran").read_text().count("ours1")) == ("ok nan", 1)

    process, started = runs.start_waiting("--skip-existing", act="plain2=wait")
    process.kill()
    finish(process)
    wait_until(lambda: all_gone(started), seconds=10)

    runs.run("--skip-existing")
    assert (runs.ran(), runs.values(PLAIN)) == ({"plain2"}, [1, 2])
    assert runs.repo.stored("*/*.kernelwatch")["unfinished"] == []


def test_results_that_cannot_be_saved_are_printed_and_rescued(runs, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    output = runs.run("--bench", "Ours", act="ours3=block", expect=2)
    assert ("3 ok." in output, "Traceback" in output) == (True, False)
    rescued = re.search(r"cannot write .*; `kernelwatch merge (\S+)`", output)[1]

    assert ("cannot write" in runs.run(expect=2), runs.ran()) == (True, set())
    (runs.repo.folder / ".asv/results/box").unlink()
    runs.repo.kernelwatch("merge", rescued)
    assert (runs.states(TIME), runs.statuses()) == ("ok ok ok", "ok ok ok")


def test_a_run_waits_for_its_environment_and_only_then_reads_the_results(repo, env_dir):
    repo.configure("def track_one(): return 1")
    commit, results = repo.commit(), repo.folder / ".asv/results"
    repo.asv("run")
    (path,) = results.glob(f"*/{commit[:8]}*.json")
    stored = json.loads(path.read_text())
    stored["results"]["toy.track_one"][0] = [7]
    path.unlink()
    with locked(env_dir / hashlib.md5(stored["env_name"].encode()).hexdigest()):
        process = repo.start_asv("run", "--skip-existing")
        assert "Waiting for another command" in process.stderr.readline()
        path.write_text(json.dumps(stored))
    assert (finish(process).returncode, repo.values(commit, "track_one")) == (0, [7])
