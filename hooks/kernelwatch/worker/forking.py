"""Giving a case a process of its own without importing its module again."""

import os
import pickle
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from kernelwatch.system.parent_death import die_with_parent
from kernelwatch.worker.gpu_use import has_opened_a_gpu


def open_descriptors() -> set[str]:
    """The open file descriptors. Forks would share them, with their offsets and their pipes' contents."""
    return {each.name for each in Path("/proc/self/fd").glob("*") if each.exists()}


def can_fork() -> bool:
    """Whether forking is safe. A fork loses other threads, such as OpenMP's or a GPU driver's.

    OpenBLAS stops its own before a fork, so the threads are counted after a trial fork.
    """
    if sys.platform != "linux" or has_opened_a_gpu():
        return False
    # Once Numba has chosen OpenMP it aborts in a fork, even if no thread has started.
    if getattr(sys.modules.get("numba.np.ufunc.parallel"), "_is_initialized", False):
        return False
    if not (child := os.fork()):
        os._exit(0)
    os.waitpid(child, 0)
    return len(list(Path("/proc/self/task").iterdir())) == 1


def in_a_fork(work: Callable[[], Any]) -> Any:
    """Runs `work` in a fork and returns its result. If the fork dies, this process dies in the same way."""
    with os.fdopen(os.memfd_create("result"), "w+b") as result:
        if not (child := os.fork()):
            die_with_parent()
            try:
                pickle.dump(work(), result)
                result.flush()
            except SystemExit as ending:
                os._exit(ending.code if isinstance(ending.code, int) else 1)
            finally:
                os._exit(0)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code < 0:
            if -code != signal.SIGKILL:
                signal.signal(-code, signal.SIG_DFL)
            os.kill(os.getpid(), -code)
        if code or not result.seek(0, os.SEEK_END):
            os._exit(code)
        result.seek(0)
        return pickle.load(result)
