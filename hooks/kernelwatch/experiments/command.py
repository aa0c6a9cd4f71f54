"""Ending a program as kernelwatch's own commands end: with one line and the same exit codes."""

import sys
from collections.abc import Callable, Iterable

from kernelwatch.formatting.terminal import printable, show
from kernelwatch.model.errors import BadInputError, ExitCode
from kernelwatch.system.interrupts import interruptible


class ExperimentFailedError(Exception):
    """A case crashed, or a result is wrong."""


def run_command(name: str, lines: Callable[[], Iterable[str]]) -> int:
    """Prints the lines, and returns the exit code. An error that they raise is printed after `name`.

    The code is 1 for ExperimentFailedError, 2 for BadInputError or ValueError, 3 for NotImplementedError,
    and 130 after an interrupt. Any other exception passes through.
    """
    try:
        with interruptible():
            show(lines())
    except (BadInputError, ValueError) as error:
        return _report(name, error, ExitCode.BAD_INPUT)
    except NotImplementedError as error:
        return _report(name, error, ExitCode.UNDECIDED)
    except ExperimentFailedError as error:
        return _report(name, error, ExitCode.WORSE)
    except KeyboardInterrupt:
        return ExitCode.INTERRUPTED
    return ExitCode.OK


def _report(name: str, error: Exception, code: ExitCode) -> ExitCode:
    sys.stderr.write(f"{name}: {printable(str(error))}\n")  # in one piece, since MPI ranks may all write it
    return code
