"""The processes of asv's `--parallel`. `multiprocessing.Pool` waits without end for one that was killed."""

import multiprocessing
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from asv import util

from kernelwatch.system.descendants import end_marked, marking, spare_marked
from kernelwatch.system.parent_death import die_with_parent


class _Pool(NamedTuple):
    processes: int | None

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        forking = multiprocessing.get_context("fork")  # which passes on asv's locks and the patches
        with marking() as marks, ProcessPoolExecutor(self.processes, forking, die_with_parent) as pool:
            try:
                futures = [pool.submit(function, each) for each in items]
                wait(futures)  # a build that fails does not cut the others short
                return [each.result() for each in futures]
            except (KeyboardInterrupt, BrokenProcessPool) as stop:
                for process in multiprocessing.active_children():
                    process.kill()
                end_marked(marks)  # their builds
                if isinstance(stop, BrokenProcessPool):
                    raise util.UserError("A process of --parallel was killed as it built.") from None
                raise
            finally:
                spare_marked(marks)  # a build's daemons, such as a compiler cache


def build_pool(_original: Any, processes: int | None = None) -> AbstractContextManager[_Pool]:
    return nullcontext(_Pool(processes))
