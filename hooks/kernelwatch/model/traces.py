"""What a worker saw of the code that one case ran, on one side."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


class Code(NamedTuple):
    """A function, or another piece of Python that has a code object of its own."""

    file: str
    line: int  # its first line
    name: str


@dataclass
class Trace:
    ran: set[Code] = field(default_factory=set)
    compiled: set[Code] = field(default_factory=set)  # functions that Numba or Triton compiled
    loaded: set[str] = field(default_factory=set)  # modules and shared libraries
    read_as_source: set[str] = field(default_factory=set)  # modules whose source was read through `inspect`
    opened_by_harness: Counter[str] = field(default_factory=Counter)
    # Another thread, a child process or torch.compile ran functions that are not listed here.
    is_partial: bool = False
    # A rough measure of each function's cost, to order its edits by where there is no profile.
    weights: dict[Code, float] = field(default_factory=dict)

    def update(self, other: "Trace") -> None:
        self.ran |= other.ran
        self.weights = other.weights | self.weights
        self.compiled |= other.compiled
        self.loaded |= other.loaded
        self.read_as_source |= other.read_as_source
        self.opened_by_harness += other.opened_by_harness
        self.is_partial |= other.is_partial


@dataclass
class Reach:
    """What a case's first pair ran and opened."""

    traces: Sequence[Trace | None] = (None, None)  # base's, then head's; a side that failed has none
    opened: Collection[str] = ()  # the files of either side, by their names
    is_borrowed: bool = False  # from another size or dtype of its kernel, which may take another path
