"""`asv run` fills the lasting compile caches on every core, and never beside a case that it measures."""

import os
import sys

import pytest

from kernelwatch.measuring.hardware.processor import cpu_count
from support.projects import TOY_BASE, write

pytestmark = [pytest.mark.slow, pytest.mark.skipif(cpu_count() < 2, reason="it needs two cores")]

KERNEL = """
    from numba import njit
    @njit(cache=True)
    def double(x, y):
        for i in range(len(x)):
            y[i] = 2 * x[i]
"""
CLASS = """
class {name}(_Toy):
    params = (["cpu/numba"], ["float64"], ["100"])
    shares_process = True
    def setup(self, *params):
        super().setup(*params)
        self.kernel = self.require("toy.{name}").double
        {fault}
    def teardown(self, *params):
        with open(os.environ["LOG"], "a") as log:
            print(os.getpid(), "{name}", len(self.kernel.stats.cache_misses), file=log)
"""
CRASH_ONCE = "os.path.exists(crashed := os.environ['LOG'] + '.crashed') or (os.mkdir(crashed), os.abort())"


def test_other_processes_compile_the_later_cases_first_and_only_while_the_cache_lacks_them(repo, tmp_path):
    repo.configure("")
    write(repo.folder / "toy/__init__.py", "__independent_families__ = True")
    for name in "ABCD":
        write(repo.folder / f"toy/{name}.py", KERNEL)
        source = CLASS.format(name=name, fault=CRASH_ONCE if name == "D" else "")
        write(repo.folder / f"benchmarks/{name}.py", TOY_BASE + source)
    repo.commit_all()

    path = os.pathsep.join([str(repo.folder), os.environ.get("PYTHONPATH", "")])

    def run():
        (log := tmp_path / "log").write_text("")
        variables = {"LOG": log, "PYTHONPATH": path, "KERNELWATCH_CACHE_DIR": tmp_path / "cache"}
        assert "4 ok" in repo.asv("run", "--quick", f"-Eexisting:{sys.executable}", **variables)
        lines = [line.split() for line in log.read_text().splitlines()]
        measuring = lines[0][0], lines[-1][0]
        return [
            ("measured" if pid in measuring else "ahead", name, int(misses)) for pid, name, misses in lines
        ]

    first, *ahead, b, c, d = run()
    assert sorted(ahead) == [("ahead", "B", 1), ("ahead", "C", 1)]
    assert [first, b, c, d] == [("measured", *each) for each in (("A", 1), ("B", 0), ("C", 0), ("D", 1))]
    assert run() == [("measured", name, 0) for name in "ABCD"]
