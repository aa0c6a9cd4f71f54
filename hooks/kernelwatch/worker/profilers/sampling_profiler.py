"""A program that stops its parent again and again, and prints where each running thread was.

py-spy sees only Python's threads, not OpenMP's or an OpenCL driver's. This exits when stdin closes.
"""

import os
import random
import select
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

_IN_NO_SYSTEM_CALL = "-1"
_MEAN_SECONDS = 0.0006


def sample(process: int, flag_address: int) -> None:
    folder, addresses = Path("/proc", str(process)), []
    memory = os.open(folder / "mem", os.O_RDONLY)
    print(flush=True)
    # At random intervals, so that the samples cannot alias with a loop of the kernel's.
    while not select.select([sys.stdin], [], [], random.uniform(0.5, 1.5) * _MEAN_SECONDS)[0]:
        os.kill(process, signal.SIGSTOP)
        try:
            states = [_state_of(thread) for thread in (folder / "task").iterdir()]
            if os.pread(memory, 1, flag_address) != b"\0":
                addresses += [words[-1] for words in states if words[:1] == [_IN_NO_SYSTEM_CALL]]
        finally:
            os.kill(process, signal.SIGCONT)
    print(*addresses)


def _state_of(thread: Path) -> list[str]:
    """The fields of a thread's `syscall` file: first its system call, and last its instruction pointer."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for _ in range(100):
            if (words := (thread / "syscall").read_text().split()) != ["running"]:
                return words
            time.sleep(1e-5)
    return []


if __name__ == "__main__":
    sample(*map(int, sys.argv[1:]))
