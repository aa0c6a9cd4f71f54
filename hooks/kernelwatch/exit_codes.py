"""The exit codes of every kernelwatch command."""

from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    WORSE = 1  # something is slower, wrong, less accurate, failing or newly missing
    BAD_INPUT = 2
    UNDECIDED = 3  # nothing could be measured, compared or decided
    INTERRUPTED = 130
    OUTPUT_CLOSED = 141
