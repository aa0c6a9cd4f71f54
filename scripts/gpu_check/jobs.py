"""Jobs, and running them so that no failure, crash or hang holds up the others."""

import signal
import subprocess
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from threading import Event
from typing import Any, Literal, NamedTuple

import psutil

GRACE_SECONDS = 3.0  # for an interrupted `kernelwatch` to save what it has
_POLL_SECONDS = 0.1
Status = Literal["passed", "failed", "not reached", "skipped"]


class Result(NamedTuple):
    status: Status
    detail: str
    data: Any = None


class EndOfJob(Exception):
    """For a job whose result is known before its last command."""

    def __init__(self, result: Result) -> None:
        self.result = result


_NOT_STARTED = Result("not reached", "not started")


class Ended(NamedTuple):
    code: int | None  # None where it was stopped for time
    output: str

    def unexplained(self) -> Result:
        """The job's result, where the command ended without saving what the job needs."""
        if self.code is None:
            return Result("not reached", "stopped for time")
        last_line = self.output.strip().rpartition("\n")[2]
        return Result("failed", f"exit code {self.code}: {last_line}")


@dataclass
class Shell:
    """Runs one job's commands until a deadline, in a folder of its own, and keeps what they print."""

    variables: Mapping[str, str]
    folder: Path
    deadline: float
    interrupted: Event
    log: str = ""

    def run(self, *command: str | Path, cwd: Path | None = None, **variables: str) -> Ended:
        printed = Path(mkdtemp(dir=self.folder), "output")  # a pipe would stay open as long as any orphan
        with printed.open("wb") as file:
            process = psutil.Popen(
                command,
                cwd=cwd or self.folder,
                env={**self.variables, **variables},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                start_new_session=True,
            )
        while (code := process.poll()) is None and time.monotonic() < self.deadline:
            if self.interrupted.wait(_POLL_SECONDS):
                break
        if code is None:
            _stop(process)
        output = printed.read_text(errors="replace")
        self.log += f"$ {' '.join(map(str, command))}\n{output}[{'stopped' if code is None else code}]\n"
        return Ended(code, output)


def _stop(process: Any) -> None:
    family = [process]
    with suppress(psutil.Error):
        family += process.children(recursive=True)  # workers are in process groups of their own
        process.send_signal(signal.SIGINT)
        process.wait(GRACE_SECONDS)
    for member in family:
        with suppress(psutil.Error):
            member.kill()


@dataclass
class Job:
    name: str
    work: Callable[[Shell], Result]
    result: Result = _NOT_STARTED
    seconds: float = 0.0
    is_due: bool = True


@dataclass
class Step:
    name: str
    share: float  # of the time
    jobs: list[Job]
    lanes: int = 1  # jobs at once
    is_extra: bool = False  # gets only the time that all others leave, and may go without


@dataclass
class Schedule:
    variables: Mapping[str, str]
    scratch: Path
    deadline: float
    report: Callable[[Step, Job, str], None]  # is given each job that ends, with its log
    interrupted: Event

    def shell(self, deadline: float) -> Shell:
        return Shell(self.variables, Path(mkdtemp(dir=self.scratch)), deadline, self.interrupted)

    def run(self, steps: Sequence[Step]) -> None:
        """Extra steps run last, in the time that is left. If there are only extra steps, they get it all."""
        usual = [step for step in steps if step.jobs and not step.is_extra] or list(steps)
        self._share_time(usual)
        for step in (step for step in steps if step not in usual):
            self._share_time([step])
            for job in (job for job in step.jobs if job.result.status == "not reached"):
                advice = f"no time was left; check it alone, with --only {step.name} --seconds 1800"
                job.result = Result("skipped", advice, job.result.data)
                self.report(step, job, "")

    def _share_time(self, steps: Sequence[Step]) -> None:
        """Time that a step leaves goes to the later ones, and then to the jobs that were cut off."""
        for _ in range(2):
            waiting = [step for step in steps if any(job.is_due for job in step.jobs)]
            for position, step in enumerate(waiting):
                share = step.share / sum(later.share for later in waiting[position:])
                self._run_step(step, share * (self.deadline - time.monotonic()))

    def _run_step(self, step: Step, seconds: float) -> None:
        due, end = [job for job in step.jobs if job.is_due], time.monotonic() + seconds
        job_seconds = seconds / 2 if len(due) > step.lanes else seconds  # one hang must not use up the step
        with ThreadPoolExecutor(step.lanes) as pool:
            list(
                pool.map(
                    lambda job: self._run_job(step, job, end, seconds if job is due[-1] else job_seconds), due
                )
            )

    def _run_job(self, step: Step, job: Job, end: float, job_seconds: float) -> None:
        if (started := time.monotonic()) >= end or self.interrupted.is_set():
            return
        shell = self.shell(min(end, started + job_seconds))
        try:
            result = job.work(shell)
        except EndOfJob as end_of_job:
            result = end_of_job.result
        except Exception as error:
            shell.log += traceback.format_exc()
            result = Result("failed", f"{type(error).__name__}: {error}")
        seconds = time.monotonic() - started
        if result.status != "not reached" or seconds > job.seconds:  # a briefer second try knows less
            job.result, job.seconds = result, seconds
        job.is_due = result.status == "not reached"
        self.report(step, job, shell.log)
