"""File locks, which keep two commands from changing the same thing on disk at once."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def locked(path: Path, what: str | None = None) -> Iterator[None]:
    """Holds a reentrant lock on `path`, which ends with its process. Given `what`, a wait is announced."""
    path = path.resolve()
    lock = FileLock(path.with_name(f".{path.name}.lock"), is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if what:
            print(f"Waiting for another command, which is using {what}", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        if lock.lock_counter == 1:  # leave no lock file in the user's repository
            with suppress(OSError):
                Path(lock.lock_file).unlink()
        lock.release()


def locked_results(results_dir: Path) -> AbstractContextManager[None]:
    """The lock to hold from reading a result to replacing it. It lies in the folder, which may be a mount."""
    return locked(results_dir / "kernelwatch")
