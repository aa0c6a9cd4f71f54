"""Starts asv's script, whose path is the first argument, with the caches that a worker has."""

import os
import runpy
import sys
from pathlib import Path


def _run_script() -> None:
    del sys.argv[0]
    if sys.path[0] == str(Path(__file__).resolve().parent):  # the script expects its own folder there
        sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    if sys.version_info >= (3, 9):  # noqa: UP036 (an older one has its commit's folders, from the runner)
        from kernelwatch.system.cache_folders import COMMIT_FOLDER
        from kernelwatch.worker.compile_caches import use_caches_of_a_commit, watch_numba_cuda

        use_caches_of_a_commit(Path(os.environ[COMMIT_FOLDER]))
        watch_numba_cuda()
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _run_script()
