"""What the checks add to the gate, through real commits and workers."""

import pytest

pytestmark = pytest.mark.slow

CLASSES = """
    class Double(_Toy):
        params = (["cpu/numpy"], ["float64"], ["1", "2"])
        def kernel(self, x, y):
            self.require("toy").double(x, y)
"""
BASE = """
import time
def double(x, y):
    time.sleep(0.002)
    y[:] = 2 * x
"""
HEAD = """
import time
results, calls = {}, []
def double(x, y):
    if len(x) == 2:
        calls.append(time.sleep(0.002))
        y[:] = 2 * x + (len(calls) % 10 == 0)
        return
    if x.tobytes() not in results:
        time.sleep(0.008)
        results[x.tobytes()] = 2 * x
    y[:] = results[x.tobytes()]
"""


def test_a_cache_hides_no_slowdown_and_a_rare_fault_is_wrong(repo):
    repo.configure(CLASSES, threshold=0.25)
    repo.kernelwatch("compare", repo.commit(BASE), repo.commit(HEAD), expect=1)
    assert repo.verdicts() == {"double_1_float64_cpu_numpy": "slower", "double_2_float64_cpu_numpy": "wrong"}
    assert any("timed on new inputs" in note for case in repo.report()["cases"] for note in case["notes"])
