"""CUDA kernels as a compiler sees them. Their figures need no GPU, and are never timings."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

COMPILED_SUFFIX = " (compiled)"  # appended to the name of a case, or of a file, in a report


class CudaSource(NamedTuple):
    """CUDA C that a case built through its device."""

    text: str
    options: tuple[str, ...]


class Assembly(NamedTuple):
    """The compiler's output for one program and one architecture."""

    ptx: str
    log: str  # of `ptxas -v`
    launch_shared_bytes: int = 0  # dynamic shared memory, which ptxas does not see


@dataclass
class Recording:
    """What a case would have launched on a GPU."""

    sources: dict[CudaSource, dict[str, int]] = field(default_factory=dict)  # block size by kernel
    assemblies: dict[tuple[str, str], Assembly] = field(default_factory=dict)  # by kernel and architecture
    error: str | None = None  # Triton's error, for a kernel that does not compile
    obstacle: str | None = None  # why the case did not run to its end without a GPU
    passed_over: dict[str, str] = field(default_factory=dict)  # why an autotuner cannot use a configuration
    specialisations: dict[str, frozenset[str]] = field(default_factory=dict)  # as in Compiled


class Figures(NamedTuple):
    registers: int  # of one thread
    spills: int  # the bytes that one thread's code stores and loads for lack of registers
    local_memory: int
    shared_memory: int
    occupancy: float
    threads: int  # of a block
    double_instructions: int
    atomic_instructions: int


class Compiled(NamedTuple):
    """The figures of all kernels of one case, or of one .cu file."""

    kernels: dict[str, Figures]  # by names such as "saxpy for sm_90"
    error: str | None = None
    obstacle: str | None = None
    passed_over: Mapping[str, str] = {}
    specialisations: Mapping[str, frozenset[str]] = {}  # what Triton compiled each for, such as "BLOCK=64"


def numbered(name: str, taken: Container[str]) -> str:
    """The first of `name`, `name #2`, ... that is not taken. One kernel may be compiled in several ways."""
    names = (f"{name} #{number}" if number > 1 else name for number in count(1))
    return next(each for each in names if each not in taken)
