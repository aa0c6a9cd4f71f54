"""Workers that run in the test's own process, which has paid for imports and compilers already."""

from pathlib import Path
from unittest import mock

from kernelwatch.measuring.side import Side
from kernelwatch.measuring.worker_process import TaskError, Worker
from kernelwatch.model.cases import PLAIN_RUNTIME
from kernelwatch.worker.__main__ import failure_of
from kernelwatch.worker.tasks import Tasks


def workers_in_process():
    """Those of plain benchmarks stay processes, since they change folders and read their variables."""
    start_process = Side._start_worker

    def start_worker(side, runtime):
        if runtime == PLAIN_RUNTIME:
            return start_process(side, runtime)
        tasks = Tasks(side.project.suite_dir, Path(side._scratch.name))
        worker = mock.Mock(Worker, take_output=str, resident_bytes=int, cpu_seconds=float)

        def finish(timeout, idle_timeout=None):
            name, *arguments = worker.start.call_args.args
            try:
                return getattr(tasks, name)(*arguments)
            except Exception as error:
                raise TaskError(failure_of(error)) from error

        worker.start.side_effect = lambda task, *_: setattr(worker, "task", task)
        worker.finish = finish
        return worker

    return mock.patch.object(Side, "_start_worker", start_worker)
