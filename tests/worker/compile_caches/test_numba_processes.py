"""Several processes fill one Numba cache, and none then loads another kernel's code."""

import subprocess
import sys

import pytest

from kernelwatch.system.cache_folders import COMMIT_FOLDER
from support.projects import write

pytestmark = pytest.mark.slow

LOCATOR = "kernelwatch.worker.compile_caches.numba_cache.ContentLocator"
CLOSURES = """
    import os, numba

    def times(factor):
        return numba.njit(cache=True)(lambda x: factor * x)

    twice, thrice = times(2), times(3)
    for function in twice, thrice:
        if not os.fork():
            function(1)
            os._exit(0)
        os.wait()
    print(*numba.njit(lambda x: (twice(x), thrice(x)))(1), len(twice.stats.cache_hits))
"""
SIGNATURES = """
    import multiprocessing, os, time, numba
    from numba.core.caching import IndexDataCacheFile as File

    same = numba.njit(cache=True)(lambda x: x)
    save, save_index, both = File.save, File._save_index, multiprocessing.Barrier(2)
    for value in 1, 1.5:
        if not os.fork():
            File.save = lambda *entry: (both.wait(), save(*entry))
            File._save_index = lambda *index: (time.sleep(0.2), save_index(*index))
            same(value)
            os._exit(0)
    os.wait(), os.wait()
    print(same(1), same(1.5), len(same.stats.cache_hits))
"""


@pytest.mark.parametrize(
    ("program", "printed"), [(CLOSURES, "2 3 1"), (SIGNATURES, "1 1.5 2")], ids=["closures", "signatures"]
)
def test_what_two_processes_have_compiled_is_loaded_and_right(program, printed, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", LOCATOR)
    monkeypatch.setenv(COMMIT_FOLDER, str(tmp_path))
    write(script := tmp_path / "program.py", program)
    assert subprocess.check_output([sys.executable, script], text=True, timeout=300).strip() == printed
