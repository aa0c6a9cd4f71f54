"""A profile is what a profiler recorded in extra, untimed calls, to explain a verdict."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

# Each is a module of kernelwatch.worker.profilers.
LOADED, RESOURCES, DEVICE_ACTIVITY, OPERATORS = "loaded", "resources", "device_activity", "operators"
MACHINE_CODE, STACKS, ALLOCATIONS, CALL_PROFILE = "machine_code", "stacks", "allocations", "call_profile"
CALL_COUNTS, NATIVE_STACKS = "call_counts", "native_stacks"
COMPILED_PROGRAMS = "compiled_programs"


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


Stack = tuple[Frame, ...]  # from the timed call inwards
Stacks = dict[Stack, int]  # the samples of each


class Samples(NamedTuple):
    stacks: Stacks
    calls: int  # that were made meanwhile
    rate: int  # samples a second


class CompiledOperation(NamedTuple):
    """An instruction of XLA's optimised HLO, or an ATen operation of a graph that Inductor compiled."""

    name: str
    arrays: str  # the dtypes and shapes that decide its cost
    runs: int  # in one call
    work: float  # an estimate for one run, in additions of float32 elements
    stack: tuple[Frame, ...] = ()  # what it was compiled from, outermost first; a line is 0 if unknown
    is_counted: bool = True  # otherwise it is in a branch or an open-ended loop, which counts as run once


class CompilerEvent(NamedTuple):
    """A graph break, a compilation or a fallback to eager code."""

    stack: tuple[Frame, ...]  # outermost first
    reason: str = ""
    subject: str = ""  # the name of what is compiled
    is_at_the_limit: bool = False  # of recompilations; the reason is then the guard that failed last


@dataclass
class CompiledPrograms:
    """What one call runs of JAX's programs and of torch.compile's graphs. Each number is that of one call."""

    launches: Counter[tuple[Frame, ...]] = field(default_factory=Counter)  # by the stack that launches
    is_complete: bool = True  # otherwise the call launches more programs than were recorded
    operations: list[CompiledOperation] = field(default_factory=list)
    fusions: int = 0
    library_calls: int = 0
    graph_breaks: Counter[CompilerEvent] = field(default_factory=Counter)
    compilations: Counter[CompilerEvent] = field(default_factory=Counter)
    traces: Counter[CompilerEvent] = field(default_factory=Counter)  # JAX's, which need not compile
    # The Python functions that run uncompiled beside PyTorch, each with the reason if Dynamo gave up on it.
    eager: dict[Frame, CompilerEvent | None] = field(default_factory=dict)
    sources: set[Frame] = field(default_factory=set)  # the Python code that the programs were compiled from
