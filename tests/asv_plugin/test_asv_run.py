"""`asv run` with the plugin, in a real environment. These fail loudly if asv's internals change."""

import json
import math
import platform
import signal

import psutil
import pytest

from support.projects import all_gone, finish, wait_until
from support.repositories import RIGHT

pytestmark = pytest.mark.slow

DOUBLE = """
    class Double(_Toy):
        params = (["cpu/numpy"], ["float64"], ["100", "200", "300"])
        presets = {"default": {"size": ["100", "200"]}, "large": {"size": ["300"]}}
        def kernel(self, x, y):
            self.require("toy").double(x, y)
"""
PLAIN = """
    class Plain:
        params = [1, 2]
        def setup_cache(self): return 40
        def time_nothing(self, cache, n): pass
        def track_sum(self, cache, n): return cache + n
"""
TIME, ERROR = "Double.time_forward", "Double.track_forward_error"


def measured(values):
    return [value is not None and not math.isnan(value) for value in values]


def test_a_bare_run_asks_nothing_and_stores_checked_tagged_results(repo, env_dir):
    repo.configure(DOUBLE + PLAIN)
    commit = repo.commit()
    output = repo.asv("run")
    assert measured(repo.values(commit, TIME)) == [True, True, False]
    assert repo.values(commit, ERROR)[:2] == [0, 0]
    assert measured(repo.values(commit, "Plain.time_nothing")) == [True, True]
    assert repo.values(commit, "Plain.track_sum") == [41, 42]
    assert "100.00%" in output
    # A benchmark may time an import, so even a module that nothing has imported has its bytecode.
    assert any(env_dir.glob("*/lib/*/site-packages/numpy/f2py/__pycache__/rules.*.pyc"))

    machine = repo.stored("*/machine.json")
    assert machine["gpu"]
    assert machine["gpu_arch"]
    assert f"{machine['num_cpu']}cpu" in machine["machine"]
    assert not (repo.home / ".asv-machine.json").exists()
    details = repo.stored("*/*.kernelwatch")
    assert details["format"] == 1
    assert details["devices"]["cpu"]["ceilings"]["bytes_per_second"] > 0
    assert details["cases"]["double_100_float64_cpu_numpy"]["libraries"]["numpy"]
    assert "numpy" not in repo.results()[commit].params
    assert "Skipping" not in repo.asv("publish")


def test_a_range_measures_each_commits_own_kernel_and_a_wrong_one_has_no_time(repo):
    repo.configure(DOUBLE)
    slow = repo.commit("import time\n" + RIGHT + "    time.sleep(0.02)\n")
    wrong = repo.commit("def double(x, y):\n    y[:] = float('inf') if len(x) == 200 else 2 * x\n")
    output = repo.asv("run", "ALL", expect=2)
    assert min(repo.values(slow, TIME)[:2]) > 0.02 > repo.values(wrong, TIME)[0]
    assert repo.values(wrong, TIME)[1] is None
    assert repo.values(wrong, ERROR)[:2] == [0, 1e30]
    assert "double_200_float64_cpu_numpy: wrong" in output
    assert (
        repo.stored(f"*/{wrong[:8]}*.kernelwatch")["cases"]["double_200_float64_cpu_numpy"]["status"]
        == "wrong"
    )


def test_reformatting_keeps_the_history_and_another_cache_mode_does_not_join_it(repo):
    def version():
        return repo.stored("benchmarks.json")[f"toy.{TIME}"]["version"]

    repo.configure(DOUBLE)
    commit = repo.commit()
    repo.asv("run")
    repo.configure(DOUBLE.replace("double(x, y)", "double(  x, y  )  # tidied"))
    repo.asv("run", "--bench", "just-discover")
    assert version() == repo.results()[commit].benchmark_version[f"toy.{TIME}"] == "1"
    repo.asv("run", "--bench", "just-discover", KERNELWATCH_COLD_CACHE=1)
    assert version() == "1+cold"


def test_quick_runs_comparisons_skips_and_stock_runs_overwrite_nothing(repo):
    repo.configure(DOUBLE + "    del _Toy.version\n")
    base, _ = repo.commit(), repo.commit(RIGHT + "# tuned\n")
    repo.asv("run", "ALL")
    files = sorted((repo.folder / ".asv/results").glob("*/*-*"))
    before, times = [path.read_bytes() for path in files], repo.values(base, TIME)[:2]
    repo.asv("run", "ALL", "--quick")
    finish(repo.start_asv("continuous", "--quick", "HEAD^", "HEAD"))
    repo.asv("run", "ALL", "--bench", "100", KERNELWATCH_STOCK=1)
    assert len(files) == 4
    assert [path.read_bytes() for path in files] == before
    assert measured(repo.values(base, TIME, "results-stock")) == [True, False, False]
    assert repo.values(base, ERROR, "results-stock")[0] == 0
    ours, stock = (
        repo.results(each)[base].benchmark_version[f"toy.{TIME}"] for each in ("results", "results-stock")
    )
    assert ours == stock and len(ours) == 16  # the class's digest, and not asv's

    assert "skipped: needs" in repo.asv("run", "ALL", expect=3, KERNELWATCH_MEMORY_GB=1e-9)
    assert repo.values(base, TIME)[:2] == times


def test_presets_and_shards_add_to_one_result(repo):
    repo.configure(DOUBLE)
    commit = repo.commit()
    repo.asv("run", KERNELWATCH_SHARD="2/2")
    assert measured(repo.values(commit, TIME)) == [False, True, False]
    repo.asv("run", "-a", "repeat=4", "--record-samples", KERNELWATCH_PRESET="large")
    assert measured(repo.values(commit, TIME)) == measured(repo.values(commit, ERROR)) == [False, True, True]
    assert len(repo.stored("*/*.kernelwatch")["cases"]) == 2
    result = repo.results()[commit]
    assert len(result.get_result_samples(f"toy.{TIME}", result.get_result_params(f"toy.{TIME}"))[2]) == 4
    assert "choose from: all, default, large" in repo.asv("run", expect=2, KERNELWATCH_PRESET="huge")


def test_a_users_own_machine_is_respected(repo):
    repo.configure("def track_one(): return 1")
    commit = repo.commit()
    repo.asv("run", "--machine", "rig-7")
    assert repo.stored("rig-7/machine.json")["gpu_arch"]

    own = {"machine": platform.node(), "cpu": "mine", "ram": "1GB"}
    (repo.home / ".asv-machine.json").write_text(json.dumps({platform.node(): own, "version": 1}))
    repo.asv("run")
    assert repo.stored(f"{platform.node()}/machine.json").keys() == {*own, "gpu", "gpu_arch", "version"}
    assert repo.stored(f"{platform.node()}/{commit[:8]}*.json")["params"].keys() == {*own, "python"}


def test_ctrl_c_keeps_finished_cases_and_leaves_no_worker(repo, tmp_path):
    repo.configure(DOUBLE)
    stall = (
        f"    if len(x) == 200:\n        open({str(tmp_path / 'started')!r}, 'w').close(); time.sleep(600)\n"
    )
    commit = repo.commit("import time\n" + RIGHT + stall)
    process = repo.start_asv("run")
    wait_until((tmp_path / "started").exists, seconds=300)
    workers = psutil.Process(process.pid).children()
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert workers
    assert all_gone(workers)
    assert result.returncode == 1
    assert "Traceback" not in result.stdout + result.stderr
    assert measured(repo.values(commit, TIME)) == measured(repo.values(commit, ERROR)) == [True, False, False]


def test_details_of_a_newer_format_are_not_overwritten(repo):
    repo.configure(DOUBLE)
    repo.commit()
    repo.asv("run", "--bench", "100")
    (path,) = (repo.folder / ".asv/results").glob("*/*.kernelwatch")
    path.write_text('{"format": 2}')
    assert "only format 1 is read" in repo.asv("run", expect=2)
    assert path.read_text() == '{"format": 2}'
