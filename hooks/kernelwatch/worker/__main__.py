"""The worker's loop: receive a task, run it, answer."""

import ctypes
import faulthandler
import os
import sys
import traceback
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path

from kernelwatch.model.checks import CheckResult
from kernelwatch.model.errors import BadInputError, Skip, WrongResultError, one_line
from kernelwatch.model.measurements import Measurement, Status, TaskFailure
from kernelwatch.model.reasons import ReasonCode, codes_of_foreign_error
from kernelwatch.system.parent_death import die_with_parent
from kernelwatch.worker.compile_caches import compile_into
from kernelwatch.worker.forking import in_a_fork
from kernelwatch.worker.tasks import Request, Tasks

_Answer = tuple[bool, object]  # whether it succeeded, and its value or its TaskFailure
_libc = ctypes.CDLL(None)


def serve(descriptor: int, parent: int, suite_dir: Path, scratch: Path) -> None:
    die_with_parent()
    if os.getppid() != parent:
        return
    faulthandler.enable()
    compile_into(scratch)
    os.set_inheritable(descriptor, False)
    connection = Connection(descriptor)
    tasks = Tasks(suite_dir, scratch, partial(_exchange, connection))
    while True:
        try:
            request = connection.recv()
        except EOFError:
            return
        if request[0] in ("open", "start_probes") and tasks.forks_cases:
            connection.send(in_a_fork(partial(_serve_case, connection, tasks, request)))
        else:
            connection.send(_answer(tasks, request))


def _serve_case(connection: Connection, tasks: Tasks, request: Request) -> _Answer:
    """Serves one case in a fork. Returns its last answer, for the parent to send once the fork has exited."""
    while (answer := _answer(tasks, request))[0] and not isinstance(answer[1], Measurement):
        connection.send(answer)
        request = connection.recv()
    return answer


def _exchange(connection: Connection, value: object) -> Request:
    _libc.fflush(None)
    connection.send((True, value))
    request: Request = connection.recv()
    return request


def _answer(tasks: Tasks, request: Request) -> _Answer:
    try:
        return True, getattr(tasks, request[0])(*request[1])
    except Exception as error:
        return False, failure_of(error)
    finally:
        _libc.fflush(None)  # so that output from C code is attributed to this task


def failure_of(error: Exception) -> TaskFailure:
    """The failure to report. Skips, wrong results and bad input print no traceback, which would be noise."""
    if isinstance(error, WrongResultError):
        check = CheckResult(error=error.error)
        with suppress(Exception):  # the verdict stands without it
            check.mistakes = error.mistakes() if error.mistakes else None
        return TaskFailure(str(error), "wrong", check=check)
    status: Status = "failed"
    reason = str(error)
    if isinstance(error, Skip) or "SkipNotImplemented" in (each.__name__ for each in type(error).__mro__):
        status = "skipped"
    elif not isinstance(error, BadInputError):
        traceback.print_exc()
        reason = one_line(error)
    codes = error.codes if isinstance(error, Skip | BadInputError) else ReasonCode.NONE
    return TaskFailure(reason, status, codes | codes_of_foreign_error(reason))


if __name__ == "__main__":
    serve(int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3]), Path(sys.argv[4]))
