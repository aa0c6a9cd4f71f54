"""A profile is what a profiler recorded in calls of its own, to explain a verdict."""

from dataclasses import dataclass, field
from typing import NamedTuple

# Each is a module of kernelwatch.worker.profilers.
LOADED, RESOURCES, DEVICE_ACTIVITY, OPERATORS = "loaded", "resources", "device_activity", "operators"
MACHINE_CODE, STACKS, ALLOCATIONS, CALL_PROFILE = "machine_code", "stacks", "allocations", "call_profile"


class ProfilerFailure(NamedTuple):
    """Takes the place of a profile that could not be taken."""

    reason: str


@dataclass
class Loaded:
    files: set[str]
    versions: dict[str, str]  # of the distributions that it imported
    flags: dict[str, list[str]]  # of what it compiled as it ran, by name
    threads: dict[str, int]  # by pool


class Resources(NamedTuple):
    """Of one call."""

    seconds: float
    processor_seconds: float
    helper_seconds: float  # the part of those in other threads than the caller's
    page_faults: float
    meets_subnormals: bool  # in the calling thread's arithmetic
    subnormal_outputs: float  # their share of the outputs


class Operator(NamedTuple):
    count: int  # type: ignore[assignment]
    seconds: float


class Address(NamedTuple):
    """An instruction at which a thread was found."""

    value: int
    file: str  # empty for code that was compiled in memory
    offset: int  # in that file
    function: str  # where only the process can know it


@dataclass
class MachineCode:
    samples: dict[Address, int] = field(default_factory=dict)
    code: dict[int, bytes] = field(default_factory=dict)  # around them, by the address of the first byte


class Frame(NamedTuple):
    function: str
    file: str
    line: int = 0


Stacks = dict[tuple[Frame, ...], int]  # samples, by their frames from the timed call inwards
