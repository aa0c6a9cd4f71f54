"""The gate holds a plain benchmark's result to base's. One comparison serves all the cases."""

import pytest

from support.projects import write

pytestmark = pytest.mark.slow

SUITE = """
    import os, random
    import numpy as np
    import toy

    AT_IMPORT = np.random.rand(500)

    class Unseeded:
        def setup(self):
            self.x = np.random.default_rng().normal(size=4000).astype("float32") + random.random()
            self.x -= self.x.mean()
            self.out = np.zeros((40, 100), "float32")
        def time_reversed(self): toy.sort(self.x)
        def time_column(self): toy.double(self.x.reshape(40, 100), self.out)
        def time_switched_off(self): toy.sort(self.x)
        time_switched_off.compares_results = False
        def time_cancelling(self): return toy.total(self.x)
        def time_incidental(self): toy.describe(AT_IMPORT)
        def time_crash_when_compared(self):
            if "PYTHONHASHSEED" in os.environ: os.abort()

    class Cached:
        def setup_cache(self): return np.random.rand(100), os.urandom(100)
        def time_seeded(self, cache): toy.drop_tail(cache[0])
        def time_unseedable(self, cache): toy.describe(np.frombuffer(cache[1], "u1"))
"""
KERNELS = """
import os, numpy as np
__version__ = "1.{new}"
def sort(x): return np.sort(x)[:: -1 if {new} else 1]
def double(x, out):
    out[:] = 2 * x
    if {new}: out[:, 0] = 0
def total(x): return float(np.cumsum(x)[-1] if {new} else x.sum())
def drop_tail(x): return x[: -1 if {new} else None]
def describe(x):
    words = list({{"a", "b", "c", "d", "e", "f"}})[:: -1 if {new} else 1]
    text = f"{{__file__}} {{__version__}} {{object()}}"
    return dict(text=text, words=words, room=np.empty(9 + 0 * {new}), rare=os.urandom(1)[0] < 64, top=x.max())
"""


def test_a_changed_result_is_wrong_until_it_is_accepted(repo):
    repo.configure("", threshold=0.9)
    write(repo.folder / "benchmarks/toy.py", SUITE)
    base, _ = (repo.commit(KERNELS.format(new=new)) for new in (0, 1))
    repo.git("commit", "--allow-empty", "--message", "Sort\n\nKernelwatch-Accept: time_reversed")
    head = repo.git("rev-parse", "HEAD")
    output = repo.asv("continuous", "--quick", base, head, expect=1, KERNELWATCH_EXPLAIN=1)
    cases = {case["name"].rpartition("time_")[2]: case for case in repo.report()["cases"]}
    wrong = {name: case for name, case in cases.items() if case["verdict"] in ("wrong", "failed")}
    assert {name: case["accepted"] for name, case in wrong.items()} == {
        "reversed": True,
        "column": False,
        "seeded": False,
    }
    assert wrong["reversed"]["reason"].startswith("the result of `toy.sort(self.x)` at toy.py:13 differs")
    assert wrong["column"]["reason"].startswith("`self.out` after `toy.double(")
    assert "in the first column, and zero" in wrong["column"]["explanation"][0]["text"]
    assert wrong["seeded"]["reason"].endswith("is 99 numbers, and on base 100 numbers")
    assert "could not be compared, in toy." in output and "PERFORMANCE DECREASED" in output
    assert all(repo.values(commit, "Unseeded.time_reversed")[0] > 0 for commit in (base, head))

    output = repo.asv(
        "continuous", "--quick", "-b", "column", base, head, KERNELWATCH_COMPARE_RESULTS=0, expect=3
    )
    assert "wrong" not in output
