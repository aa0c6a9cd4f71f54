"""The processes of `--parallel` and of `asv publish`, with as much of `multiprocessing.Pool` as asv uses.

That pool's processes share locks, so it waits without end if a signal ends one. These share nothing.
"""

import multiprocessing
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, Self

from asv import util

from kernelwatch.system.descendants import end_marked, marking, spare_marked
from kernelwatch.system.parent_death import die_with_parent

_FORKING = multiprocessing.get_context("fork")  # which passes on asv's locks, and the patches


@dataclass
class _Task:
    pool: "ProcessPool"
    function: Callable[..., Any]
    arguments: Sequence[Any]
    value: Any = None
    error: Exception | None = None

    def get(self) -> Any:
        self.pool.join()
        if self.error:
            raise self.error
        return self.value


class ProcessPool:
    """Tasks wait until a result is asked for. They then all run, and no process is left."""

    def __init__(self, processes: int | None = None) -> None:
        self._processes, self._waiting = processes or os.cpu_count() or 1, list[_Task]()

    def apply_async(self, function: Callable[..., Any], arguments: Sequence[Any]) -> _Task:
        self._waiting.append(_Task(self, function, arguments))
        return self._waiting[-1]

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return [task.get() for task in [self.apply_async(function, [each]) for each in items]]

    def join(self) -> None:
        tasks, self._waiting = self._waiting, []
        if count := min(self._processes, len(tasks)):
            _run_shares([tasks[first::count] for first in range(count)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._waiting.clear()

    close, terminate = join, __exit__


def _run_shares(shares: Sequence[Sequence[_Task]]) -> None:
    processes, readers = [], []
    with marking() as marks:
        try:
            for share in shares:
                reader, writer = _FORKING.Pipe(duplex=False)
                with writer:
                    (process := _FORKING.Process(target=_serve, args=(share, writer))).start()
                processes.append(process)
                readers.append(reader)
            for share, reader in zip(shares, readers, strict=True):
                for task, outcome in zip(share, _outcomes_from(reader), strict=True):
                    task.value, task.error = outcome
            for process in processes:
                process.join()
            spare_marked(marks)  # a build's daemons, such as a compiler cache
        finally:
            for process in processes:
                process.kill()
            end_marked(marks)  # the builds that were cut short


def _serve(share: Sequence[_Task], writer: Connection) -> None:
    die_with_parent()
    for task in share:
        try:
            task.value = task.function(*task.arguments)
        except Exception as error:
            task.error = error
    writer.send([(task.value, task.error) for task in share])


def _outcomes_from(reader: Connection) -> Any:
    try:
        return reader.recv()
    except (EOFError, OSError):
        raise util.UserError("One of asv's parallel processes ended before its work was done.") from None
