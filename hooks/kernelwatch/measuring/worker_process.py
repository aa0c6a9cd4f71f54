"""One worker process, as its parent sees it."""

import math
import os
import signal
import subprocess
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from multiprocessing.connection import Pipe, wait
from pathlib import Path
from typing import Any

import psutil

from kernelwatch.measuring.hardware.load import descendants_seconds
from kernelwatch.model.measurements import TaskFailure
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.system.descendants import end_marked, marked, marking

_KEPT_OUTPUT_BYTES = 8000
_EXIT_GRACE_SECONDS = 2.0
_DYING_SECONDS = 10.0
_CHECK_SECONDS, _MEMORY_CHECK_SECONDS = 0.5, 0.05
_IDLE_SHARE, _STUCK_SHARE = 0.25, 0.02  # of one core
_CRASH_SIGNALS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGFPE)


class TaskError(Exception):
    """A task raised; or, if it is fatal, the worker crashed or hung, and has been ended."""

    def __init__(self, failure: TaskFailure, is_fatal: bool = False) -> None:
        super().__init__(failure.reason)
        self.failure, self.is_fatal = failure, is_fatal


class TaskTimeoutError(TaskError):
    def __init__(self, seconds: float, was_idle: bool) -> None:
        super().__init__(TaskFailure(f"no answer within {seconds:g} s", "timeout"), is_fatal=True)
        self.seconds, self.was_idle = seconds, was_idle


class TaskMemoryError(TaskError):
    def __init__(self, most_bytes: int) -> None:
        super().__init__(TaskFailure(f"it takes over {most_bytes / 1e9:.0f} GB of memory"), is_fatal=True)


class Worker:
    def __init__(self, python: str, variables: Mapping[str, str], suite_dir: Path, scratch: Path) -> None:
        self._connection, workers_end = Pipe()
        self._printed, output = os.pipe()
        os.set_blocking(self._printed, False)
        self._output, self.task = b"", ""
        self._helpers: set[int] = set()
        self._most_bytes: int | None = None
        self._bytes_at_first = 0  # when the present task was first looked at
        arguments = (workers_end.fileno(), os.getpid(), suite_dir, scratch)
        # A session of its own keeps Ctrl-C away from it, and lets one signal reach all that it starts.
        with marking() as self._mark:
            self._process = subprocess.Popen(
                [python, "-u", "-m", "kernelwatch.worker", *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[workers_end.fileno()],
                env=variables,
                cwd=scratch,
                start_new_session=True,
            )
        workers_end.close()
        os.close(output)

    def start(self, task: str, *arguments: object) -> None:
        """`task` names a method of `kernelwatch.worker.tasks.Tasks`."""
        self.task = task
        with suppress(ConnectionError):  # `finish` names the cause
            self._connection.send((task, arguments))

    def wait_up_to(self, seconds: float) -> None:
        """Waits for the answer, and leaves it for `finish`."""
        wait([self._connection], seconds)

    def answers_within(self, seconds: float) -> bool:
        """Like `wait_up_to`, but it reads what is printed, and may end the worker and raise TaskError."""
        period = _MEMORY_CHECK_SECONDS if self._most_bytes else _CHECK_SECONDS
        end, check = time.monotonic() + seconds, time.monotonic() + period
        sources: list[Any] = [self._connection, self._printed]
        while self._connection not in wait(sources, max(0, min(end, check) - time.monotonic())):
            if not self._read_output():
                sources = [self._connection]
            if time.monotonic() >= end:
                return False
            if time.monotonic() >= check:
                check = time.monotonic() + period
                self._require_room()
                if _waits_for_a_suspended_process(self._process.pid):
                    self.kill()
                    raise TaskError(
                        TaskFailure("it waits for a lock that another worker holds"), is_fatal=True
                    )
        return True

    def finish(self, timeout: float, idle_timeout: float = math.inf, most_bytes: int | None = None) -> Any:
        """The task's answer. The worker is ended if it takes too long, or grows by more than `most_bytes`."""
        self._most_bytes, self._bytes_at_first = most_bytes, 0
        try:
            self._await_the_answer(timeout, min(timeout, idle_timeout))
            succeeded, value = self._connection.recv()
        except (EOFError, OSError):
            raise TaskError(self._cause_of_death(), is_fatal=True) from None
        self._read_output()
        if not succeeded:
            raise TaskError(value)
        return value

    def take_output(self) -> str:
        """The end of what was printed since the last time."""
        output, self._output = self._output, b""
        return output.decode(errors="replace")

    def resident_bytes(self) -> int:
        return int(psutil.Process(self._process.pid).memory_info().rss)

    def cpu_seconds(self) -> float:
        times = psutil.Process(self._process.pid).cpu_times()
        return float(times.user + times.system + times.children_user + times.children_system)

    def suspend(self) -> None:
        """Stop its thread pools from spinning on the cores that another worker is timed on."""
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def spare_daemons(self) -> None:
        """Lets the daemons that it starts, in sessions of their own, last until the command ends."""
        self._mark = []

    def note_helpers(self) -> None:
        """Exempts the processes started so far from `end_leftovers`, since they serve all of its forks."""
        self._helpers = set(marked(self._mark)) if self._mark else set()

    def end_leftovers(self) -> None:
        """Ends the processes that a finished fork left behind, such as its compiler's pool."""
        _await_their_end(end_marked(self._mark, self._helpers))

    def kill(self) -> None:
        if self._connection.closed:
            return
        self._signal(signal.SIGKILL)
        killed = end_marked(self._mark)
        self._process.wait()
        _await_their_end(killed)
        self._read_output()
        self._connection.close()
        os.close(self._printed)

    def _await_the_answer(self, timeout: float, idle_timeout: float) -> None:
        """Waits, or kills it on a timeout. Watching for idleness disturbs samples, so that starts halfway."""
        if self.answers_within(half := idle_timeout / 2):
            return
        before = self._busy_seconds()
        if self.answers_within(half):
            return
        worked = self._busy_seconds() - before
        if worked < _STUCK_SHARE * half:
            timeout = idle_timeout
        elif self.answers_within(timeout - idle_timeout):
            return
        self.kill()
        raise TaskTimeoutError(timeout, was_idle=worked < _IDLE_SHARE * half)

    def _require_room(self) -> None:
        if not self._most_bytes:
            return
        with suppress(psutil.Error):
            worker = psutil.Process(self._process.pid)
            used = max(each.memory_info().rss for each in [worker, *worker.children()])
            self._bytes_at_first = self._bytes_at_first or used
            if used - self._bytes_at_first > self._most_bytes:
                self.kill()
                raise TaskMemoryError(self._most_bytes)

    def _busy_seconds(self) -> float:
        """Its processor time, with that of its forks and compilers that still run."""
        with suppress(psutil.Error):
            return self.cpu_seconds() + descendants_seconds(self._process.pid)
        return 0.0

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS refuses a group of dead processes
            os.killpg(self._process.pid, number)

    def _read_output(self) -> bool:
        """Reads what the worker has printed. Returns False once the pipe is closed."""
        try:
            chunk = os.read(self._printed, 2**20)
        except BlockingIOError:
            return True
        self._output = (self._output + chunk)[-_KEPT_OUTPUT_BYTES:]
        return bool(chunk)

    def _cause_of_death(self) -> TaskFailure:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_EXIT_GRACE_SECONDS)
        self.kill()
        code = self._process.returncode
        if code >= 0:
            return TaskFailure(f"the worker exited with status {code}")
        hint = ", perhaps for lack of memory" if -code == signal.SIGKILL else ""
        name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
        codes = ReasonCode.CRASHED if -code in _CRASH_SIGNALS else ReasonCode.NONE
        return TaskFailure(f"the worker died of {name} ({signal.strsignal(-code)}){hint}", codes=codes)


def _await_their_end(killed: Iterable[int]) -> None:
    """Waits for killed processes. They hold their locks while freeing memory, which is slow on a GPU."""
    deadline = time.monotonic() + _DYING_SECONDS
    for number in killed:
        with suppress(psutil.Error):
            process = psutil.Process(number)
            while time.monotonic() < deadline and (
                process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
            ):
                time.sleep(0.001)


def _waits_for_a_suspended_process(session: int) -> bool:
    """Whether the session waits for a stopped process's file lock. /proc/locks marks waiters with `->`."""
    with suppress(OSError, ValueError, psutil.Error):
        holder = 0
        for words in map(str.split, Path("/proc/locks").read_text().splitlines()):
            process = int(words[-4])
            if "->" not in words:
                holder = process
            elif process > 0 and os.getsid(process) == session:
                return bool(psutil.Process(holder).status() == psutil.STATUS_STOPPED)
    return False
