"""No compile cache may invent a change, or hide one."""

import sys

import pytest

from support.projects import write
from support.repositories import RIGHT

pytestmark = pytest.mark.slow

CLASSES = """
    import toy
    class Jitted(_Toy):
        params = (["cpu/numba"], ["float64"], ["1000"])
        def kernel(self, x, y):
            self.require("toy.jitted").double(x, y)

    class Included(_Toy):
        params = (["opencl/kernel"], ["float64"], ["1000"])
        def setup(self, device, dtype, size):
            super().setup(device, dtype, size)
            source = '#include "helper.h"\\n__kernel void run(__global double *x, __global double *y)' \\
                '{ y[get_global_id(0)] = twice(x[get_global_id(0)]); }'
            program = self.device.build(source, ["-I", toy.__path__[0]])
            self.launch = self.device.launcher(program, "run", (100,), (10,), (self.x, self.y))
        def kernel(self, x, y):
            self.launch()
"""
JITTED = """
    from numba import njit
    from toy.helper import twice
    @njit(cache=True)
    def double(x, y):
        for i in range(len(x)):
            y[i] = twice(x[i])
"""


def commit(repo, factor):
    write(repo.folder / "toy/helper.py", f"from numba import njit\n@njit\ndef twice(x): return {factor} * x")
    write(repo.folder / "toy/helper.h", f"double twice(double x) {{ return {factor} * x; }}")
    return repo.commit(RIGHT)


def test_empty_caches_change_nothing_and_an_edit_in_another_file_is_seen(repo, tmp_path):
    requirements = ["numpy", "numba", "pyopencl", "pocl-binary-distribution"]
    repo.configure(CLASSES, requirements=requirements, threshold=0.9)
    write(repo.folder / "toy/jitted.py", JITTED)
    first, second, edited = commit(repo, 2), commit(repo, 2), commit(repo, 3)
    for order in ((first, second), (second, first)):
        caches = {"KERNELWATCH_CACHE_DIR": tmp_path / order[0]}
        repo.asv("continuous", *order, **caches)
        assert list(repo.verdicts().values()) == ["unchanged"] * 2
    repo.asv("continuous", first, edited, expect=1, **caches)
    assert list(repo.verdicts().values()) == ["wrong"] * 2


HISTORY = """
    class Jitted(_Toy):
        def kernel(self, x, y):
            self.require("toy.jitted").double(x, y)

    class Referred(_Toy):
        shares_references = True
        def reference(self, x):
            time.sleep(0.03)  # so that it is worth keeping
            return {"y": self.require("toy.truth").FACTOR * x}

    def track_factor():
        from toy.jitted import double
        double(np.ones(1), y := np.ones(1))
        return y[0]

    def time_dropped():
        from toy.rows import rows
        rows()

    def time_returned():
        from toy.rows import rows
        return rows()

    time_dropped.rounds = time_returned.rounds = 1
    time_dropped.repeat = time_returned.repeat = 2
"""


def test_in_a_history_each_commit_has_its_own_code_and_references_and_lazy_work_counts(repo):
    repo.configure(HISTORY, requirements=[])
    write(repo.folder / "toy/jitted.py", JITTED.replace("toy.helper", "toy.parts.helper"))
    commits = []
    for factor, word in ((2, "return"), (3, "yield")):
        write(
            repo.folder / "toy/parts/helper.py",
            f"from numba import njit\ntwice = njit(lambda x: {factor} * x)",
        )
        write(repo.folder / "toy/truth.py", f"FACTOR = {factor}")
        write(repo.folder / "toy/rows.py", f"import time\ndef rows(): {word} time.sleep(0.01)")
        commits.append(repo.commit())
    own = ["-E", f"existing:{sys.executable}"]
    # Numba would look there for the code of both commits, which are installed in one place.
    repo.asv("run", *own, "ALL", expect=2, NUMBA_CACHE_DIR=repo.home)
    assert [repo.values(each, "track_factor") for each in commits] == [[2], [3]]
    for name in ("Jitted.time_forward", "Referred.time_forward"):
        assert [repo.values(each, name) in (None, [None]) for each in commits] == [False, True], name
    assert all(repo.values(each, "time_returned")[0] >= 0.01 for each in commits)
    repo.kernelwatch("compare", *commits, *own, "--bench", "time_(dr|re)", "--threshold", "0.9", expect=1)
    dropped, returned = sorted(repo.report()["cases"], key=lambda case: case["name"])
    assert dropped["verdict"] == "failed" and "the generator made at toy.py" in dropped["reason"]
    assert returned["verdict"] == "unchanged"
