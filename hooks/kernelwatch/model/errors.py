"""The conditions that end a case or a command with a message instead of a traceback."""

from collections.abc import Callable
from enum import IntEnum

from kernelwatch.model.reasons import ReasonCode


class BadInputError(Exception):
    """A wrong argument, setting or input file. The message is one line that names the cause."""

    codes = ReasonCode.BAD_INPUT


class MissingKernelError(BadInputError):
    """A suite names a kernel that its source file does not define."""

    codes = ReasonCode.BAD_INPUT | ReasonCode.OTHER_INTERFACE


class NotComparableError(Exception):
    """Two commits cannot be compared, as when one does not build."""

    def __init__(self, reason: str, log: str | None = None) -> None:
        super().__init__(reason)
        self.log = log


class Skip(NotImplementedError):
    """A case cannot run here. asv reads a NotImplementedError from `setup` as a skip."""

    codes = ReasonCode.NONE


class NotInCommit(Skip):
    """The commit being measured lacks the kernel's module or file."""

    codes = ReasonCode.NOT_IN_COMMIT | ReasonCode.OTHER_INTERFACE

    def __init__(self, name: str) -> None:
        super().__init__(f"this commit has no {name}")


class OutOfMemory(Skip):
    """The case would run, if more memory were free."""

    codes = ReasonCode.PREVENTED


class WrongResultError(Exception):
    """A kernel did not compute what its reference does."""

    def __init__(self, reason: str, error: float, mistakes: Callable[[], str] | None = None) -> None:
        super().__init__(reason)
        self.error, self.mistakes = error, mistakes


def one_line(error: BaseException) -> str:
    lines = str(error).strip().splitlines()
    return f"{type(error).__name__}: {lines[0]}" if lines else type(error).__name__


def plainly(error: Exception) -> str:
    """The error as a message for the user. An OSError, such as a full disk, is shown without its errno."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    return f"{error.filename}: {error.strerror}" if error.filename else error.strerror


class ExitCode(IntEnum):
    OK = 0
    WORSE = 1  # something is slower, wrong, less accurate, failing or newly missing
    BAD_INPUT = 2  # or a file that cannot be written
    UNDECIDED = 3  # nothing could be measured, compared or decided
    INTERRUPTED = 130
    OUTPUT_CLOSED = 141
