"""Why a case ended as it did. Code branches on these codes; the reason's text is for people."""

import re
from enum import Flag, auto


class ReasonCode(Flag):
    """Several may hold at once."""

    NONE = 0
    # Codes of a case whose status is ok.
    UNCHECKED = auto()  # it has no reference
    INTERPRETED = auto()  # it ran in Triton's interpreter, so it has no time
    NEEDS_FALLBACK = auto()  # it has no verdict yet, and must be measured again with its fallbacks
    # Codes of a case that was skipped or failed.
    NOT_IN_COMMIT = auto()  # the commit lacks the kernel
    BAD_INPUT = auto()  # it raised BadInputError, so the reason is a whole message for the user
    OTHER_INTERFACE = auto()  # the kernel may have other arguments, another name or another place
    PREVENTED = auto()  # the machine forced a skip: too little memory, or a device that does not open
    DEVICE_TAKEN = auto()  # another process has the device
    CRASHED = auto()  # the code itself raised a fatal signal
    BLOCKED = auto()  # it ran out of time while it mostly waited
    REFUSES_FORK = auto()  # a library does not work in a forked process
    PROFILER_TAKEN = auto()  # the case starts a profiler, but our tracing holds Python's one profiler slot


UNCHECKED_REASON = "unchecked"
INTERPRETED_REASON = "checked in Triton's interpreter, and not timed"

# Other libraries' errors have no codes, so they get these by their text, once, as they reach the harness.
_FOREIGN_ERRORS = {
    ReasonCode.OTHER_INTERFACE: re.compile(
        r"\b(Type|Typing|Attribute|Argument|Import|ModuleNotFound)Error\b"
        r"|\barguments?\b|values to unpack|INVALID_KERNEL_(NAME|ARGS)|INVALID_ARG_"
    ),
    ReasonCode.DEVICE_TAKEN: re.compile(  # CUDA's, OpenCL's and SYCL's
        r"busy or unavailable|DEVICES?_?(UNAVAILABLE|NOT_AVAILABLE)|busy$", re.IGNORECASE
    ),
    ReasonCode.REFUSES_FORK: re.compile(r"\bfork", re.IGNORECASE),
    ReasonCode.PROFILER_TAKEN: re.compile("Another profiling tool is already active"),  # from Python 3.12 on
}


def codes_of_foreign_error(text: str) -> ReasonCode:
    codes = ReasonCode.NONE
    for code, pattern in _FOREIGN_ERRORS.items():
        if pattern.search(text):
            codes |= code
    return codes
