"""A profile is what a profiler recorded in extra, untimed calls, to explain a verdict."""

from dataclasses import dataclass, field
from typing import NamedTuple

# Each is a module of kernelwatch.worker.profilers.
LOADED, RESOURCES, DEVICE_ACTIVITY, OPERATORS = "loaded", "resources", "device_activity", "operators"
MACHINE_CODE, STACKS, ALLOCATIONS, CALL_PROFILE = "machine_code", "stacks", "allocations", "call_profile"
CALL_COUNTS, NATIVE_STACKS = "call_counts", "native_stacks"


class ProfilerFailure(NamedTuple):
    """Takes the place of a profile that could not be taken."""

    reason: str


@dataclass
class Loaded:
    files: set[str]  # of machine code
    versions: dict[str, str]  # of the distributions that it imported
    flags: dict[str, list[str]]  # the compiler flags of each thing compiled at run time
    threads: dict[str, int]  # the size of each thread pool


class Resources(NamedTuple):
    """What one call used of the host."""

    seconds: float
    processor_seconds: float
    helper_seconds: float  # the part of `processor_seconds` spent outside the calling thread
    page_faults: float
    meets_subnormals: bool  # in the calling thread's arithmetic
    subnormal_outputs: float  # their share of the outputs


class Calls(NamedTuple):
    """How often one Python function ran, and how long that took under cProfile."""

    count: int  # type: ignore[assignment]
    own_seconds: float
    seconds: float

    @property
    def weight(self) -> float:
        """Its own time counts twice, so that a function outweighs those that merely call it."""
        return self.own_seconds + self.seconds


class Operator(NamedTuple):
    count: int  # type: ignore[assignment]
    seconds: float


class Address(NamedTuple):
    """An instruction address that the sampling profiler hit."""

    value: int
    file: str  # empty for code that was compiled in memory
    offset: int  # in that file
    function: str  # set only where the worker alone can know it, as for JIT code


@dataclass
class MachineCode:
    samples: dict[Address, int] = field(default_factory=dict)
    code: dict[int, bytes] = field(default_factory=dict)  # the bytes around the samples, by start address


class Frame(NamedTuple):
    function: str
    file: str
    line: int = 0


Stacks = dict[tuple[Frame, ...], int]  # samples, by their frames from the timed call inwards


class Samples(NamedTuple):
    stacks: Stacks
    calls: int  # that were made meanwhile
    rate: int  # samples a second
