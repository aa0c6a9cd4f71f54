"""Probes in real workers, through the gate and `kernelwatch run`."""

import os
import shlex
import sys

import pytest

from kernelwatch.measuring.worker_process import TaskMemoryError, Worker
from support.projects import kernelwatch, make_project, write

pytestmark = pytest.mark.slow

CLASSES = """
    class _Probed(_Toy):
        params = (["cpu/numpy"], ["float64"], ["64"])
        def kernel(self, x, y):
            getattr(self.require("toy"), type(self).__name__.lower())(x, y)

    class Crashes(_Probed): ...
    class Hangs(_Probed): probes = ["strides"]
    class Survives(_Probed): ...
    class Dispatches(_Probed): ...
    class Unreferenced(_Probed): reference = None
    class Untouched(_Probed): ...
    class Halo(_Probed):
        reference = None
        def time_forward(self, *params):
            return self.require("toy").halo(self.x)
"""
BASE = """
import os, time
import numpy as np

def crashes(x, y):
    y[:] = 2 * x

def hangs(x, y):
    y[:] = 2 * x

def survives(x, y):
    if np.isnan(x).any():
        os.abort()
    while not x.any():
        pass
    y[:] = 2 * x

def for_odd_sizes(x):
    return 2 * x

def dispatches(x, y):
    y[:] = for_odd_sizes(x) if len(x) % 2 else 2 * x

def unreferenced(x, y):
    y[:] = 2 * x

def halo(x):
    y = np.empty_like(x)
    y[1:-1] = x[2:] + x[:-2]
    return y

def untouched(x, y):
    y[:] = 2 * x
"""
FAULTS = {
    "crashes(x, y):": "if len(x) % 8 == 1 < len(x): os.kill(os.getpid(), 11)",
    "hangs(x, y):": "while x.strides[0] < 0: time.sleep(1)",
    "survives(x, y):": "if len(x) == 7: return",
    "for_odd_sizes(x):": "x = -x",
    "halo(x):": "np.full_like(x, 7)",
    "unreferenced(x, y):": "x = np.append(x[:-1], 0)",
}


def test_the_gate_finds_each_kind_of_failure_and_its_command_finds_it_again(repo):
    repo.configure(CLASSES, threshold=0.99, probes=True)
    repo.commit(BASE)
    head = BASE
    for start, fault in FAULTS.items():
        head = head.replace(f"def {start}", f"def {start}\n    {fault}")
    repo.commit(head)
    repo.kernelwatch("compare", "HEAD~", "HEAD", expect=1)

    cases = {case["name"].partition("_")[0]: case for case in repo.report()["cases"]}
    texts = {name: case["probe"]["text"] for name, case in cases.items() if case["probe"]}
    assert texts["crashes"].startswith("wrong at 9 and right at 8: the worker died of SIGSEGV")
    assert "where x runs backwards in memory: it gives no answer" in texts["hangs"]
    assert texts["survives"].startswith("wrong at 7 and right at 6")  # after base's crash, and its hang
    assert texts["dispatches"].startswith("wrong at 3 and right at 2")  # though the timed call is identical
    assert "differs from base's: 1 of the 64 elements of `y` is wrong" in cases["unreferenced"]["reason"]
    assert cases.pop("halo")["probes_passed"] > 10  # whatever its unwritten elements hold
    untouched = cases.pop("untouched")
    assert (untouched["verdict"], untouched["probes_passed"]) == ("unchanged", 0)
    assert {(case["verdict"], case["pairs"]) for case in cases.values()} == {("wrong", 0)}

    command = shlex.split(cases["dispatches"]["reproduce"])[1:]
    repo.kernelwatch(*command, expect=1)
    assert repo.report()["cases"][0]["probe"] == cases["dispatches"]["probe"]
    repo.kernelwatch(*command, KERNELWATCH_PROBES="0")


def test_a_head_that_runs_its_own_class_is_probed_under_bases_names(repo):
    classes = """
        class Third(_Toy):
            reference = None
            def setup(self, *params):
                Benchmark.setup(self, *params)
                self.x = self.input("x", lambda rng: rng.random(self.shape))
            def time_forward(self, *params):
                return self.require("toy").third(self.x)
    """
    repo.configure(classes, threshold=0.99, probes=True)
    repo.commit("def third(x): return x / 3")
    declared = classes.replace("third(self.x)", "third(self.x, self.out)").replace(
        "self.shape))", "self.shape)); self.out = self.output('out', self.shape)"
    )
    repo.configure(declared, threshold=0.99, probes=True)
    repo.commit("import numpy as np\ndef third(x, out): out[:] = np.nan_to_num(x * (1 / 3))")
    repo.kernelwatch("compare", "HEAD~", "HEAD", expect=1)
    assert "x has NaN" in repo.report()["cases"][0]["probe"]["text"]


def test_a_task_that_outgrows_its_memory_is_ended(tmp_path):
    write(tmp_path / "suite/__init__.py", "import time\ntime.sleep(0.3)\nkept = b'1' * 2**28\ntime.sleep(60)")
    worker = Worker(sys.executable, os.environ, tmp_path / "suite", tmp_path)
    worker.start("catalogue", [])
    with pytest.raises(TaskMemoryError):
        worker.finish(50, most_bytes=10**8)


def test_run_probes_the_working_tree_only_when_asked(tmp_path):
    classes = """
        class Tail(_Toy):
            def kernel(self, x, y):
                y[:] = np.where(np.arange(len(x)) < len(x) // 4 * 4, 2 * x, 0)
        class Refuses(_Toy):
            def kernel(self, x, y):
                assert len(x) % 4 == 0 and x.flags.c_contiguous
                y[:] = 2 * x
        class Bare(_Toy):
            reference = None
    """
    make_project(tmp_path, classes)
    result = kernelwatch(tmp_path, "run", "--probes")
    assert result.returncode == 1
    assert "on a probe of sizes, it is wrong at 5 and right at 4" in result.stdout
    assert "\n1 of " in result.stdout and "1 wrong, 2 ok." in result.stdout
    assert "it has no reference" in result.stdout
    assert kernelwatch(tmp_path, "run", "--name", "tail").returncode == 0
