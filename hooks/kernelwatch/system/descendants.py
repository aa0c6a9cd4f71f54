"""Ending every process that a command started, even after the command is killed. Linux only.

A descendant may leave its session, clear its environment and outlive its parent, but it keeps its resource
limits. So a random number in the limit on file locks, which Linux has long ignored, marks it as ours.
"""

import atexit
import itertools
import os
import resource
import secrets
import signal
import subprocess
import sys
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache

_RLIMIT_LOCKS = 10
_MARKS = 2**24  # the number of marks for one command; the first marks the command itself
_numbers = itertools.count(1)
# The watchdog is an idle shell. A command that exits in order writes it a line. If its input closes without
# one, the command was killed, and the shell runs this file to kill the descendants.
_WATCH = 'read -r _ || exec "$@"'


@cache
def watch_over_descendants() -> range:
    """Marks this process and starts its watchdog, once. Returns the marks that this command may use."""
    if sys.platform != "linux" or resource.getrlimit(_RLIMIT_LOCKS)[1] != resource.RLIM_INFINITY:
        return range(0)
    first = (2**37 + secrets.randbits(37)) * _MARKS
    _mark_self(first)
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCH, "sh", sys.executable, "-I", "-S", __file__, str(first)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    marks = range(first, first + _MARKS)
    atexit.register(watchdog.communicate, b"\n")
    atexit.register(end_marked, marks[1:])  # a build's daemons, such as a compiler cache, may stay
    return marks


@contextmanager
def marking() -> Iterator[list[int]]:
    """Yields a mark for `end_marked`, which processes started in this block and their descendants inherit."""
    if not (marks := watch_over_descendants()):
        yield []
        return
    earlier, mark = resource.getrlimit(_RLIMIT_LOCKS)[0], marks[next(_numbers)]
    _mark_self(mark)
    try:
        yield [mark]
    finally:
        _mark_self(earlier)


def end_marked(marks: Container[int], spared: Iterable[int] = ()) -> set[int]:
    """Kills the processes that have one of the marks, and returns their ids."""
    killed, spared = set[int](), {os.getpid(), *spared}
    while marks and (survivors := set(marked(marks)) - killed - spared):  # one may fork as it is killed
        killed |= survivors
        for process in survivors:
            with suppress(OSError):
                os.kill(process, signal.SIGKILL)
    return killed


def spare_marked(marks: Container[int]) -> None:
    """Lets the processes that have one of the marks outlive a command that ends in order."""
    for process in marked(marks) if marks else ():
        with suppress(OSError):
            resource.prlimit(process, _RLIMIT_LOCKS, (watch_over_descendants()[0], resource.RLIM_INFINITY))


def _mark_self(mark: int) -> None:
    resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))


def marked(marks: Container[int]) -> Iterator[int]:
    for process in map(int, filter(str.isdecimal, os.listdir("/proc"))):  # noqa: PTH208
        with suppress(OSError):
            if resource.prlimit(process, _RLIMIT_LOCKS)[0] in marks:
                yield process


if __name__ == "__main__":
    end_marked(range(int(sys.argv[1]), int(sys.argv[1]) + _MARKS))
