"""What a benchmark with no reference computed, in a form that needs none of its libraries to compare."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

PartKind = Literal["none", "numbers", "texts", "items", "mapping", "sparse", "object", "opaque"]


class ValuePart(NamedTuple):
    """An array, a scalar or a container within a result. A container's contents are further parts."""

    kind: PartKind
    shape: tuple[int, ...] = ()
    data: bytes | tuple[str, ...] = b""  # all its elements in C order, or a sample of them
    dtype: str = ""  # NumPy's name for the numbers in `data`
    epsilon: float = 0.0  # of the dtype that they had; 0 for integers
    sample: tuple[range, ...] = ()  # the flat positions of the elements, unless `data` has them all


ValueParts = dict[str, ValuePart]  # by the path from the result, such as `['loss'][0]`
OPAQUE = ValuePart("opaque")


class OperandSizes(NamedTuple):
    """The floating-point arrays that a result was computed from. They bound its rounding errors."""

    size: int = 0  # of the largest
    extent: int = 0  # of the longest axis
    epsilon: float = 0.0  # of the coarsest dtype

    def joined(self, other: "OperandSizes") -> "OperandSizes":
        return OperandSizes(
            max(self.size, other.size), max(self.extent, other.extent), max(self.epsilon, other.epsilon)
        )


@dataclass
class ReducedResult:
    parts: ValueParts = field(default_factory=dict)
    operands: OperandSizes = field(default_factory=OperandSizes)
    generators: tuple[int, int] = (0, 0)  # digests of the global random generators, before and after
    unwritten: frozenset[str] = frozenset()  # the parts of an argument that the call left as they were


class Origin(NamedTuple):
    """Where a result comes from. It is the same on both sides."""

    text: str  # such as "the result of `kernel(self.x)` at sort.py:12"
    column: int = 0
    is_returned: bool = False  # by the benchmark itself, so that the results of its calls are not needed


@dataclass
class Capture:
    """The results of one run of a benchmark, in the order in which they arose."""

    results: dict[Origin, ReducedResult]
    side_texts: tuple[str, ...] = ()  # the side's folders and versions, which may stand in a text


# "scattered" moves each floating-point input by up to two units of rounding, and "upward" raises each by two.
Perturbation = Literal["scattered", "upward"]


@dataclass
class Captures:
    """The runs of one side."""

    exact: list[Capture] = field(default_factory=list)
    scattered: list[Capture] = field(default_factory=list)
    upward: list[Capture] = field(default_factory=list)

    def extend(self, other: "Captures") -> None:
        self.exact += other.exact
        self.scattered += other.scattered
        self.upward += other.upward


def sample_of(shape: tuple[int, ...], most: int) -> tuple[range, ...]:
    """About `most` flat positions: both ends, and a stride that meets every column. Empty if all fit."""
    if (size := math.prod(shape)) <= most:
        return ()
    end, step = most // 4, 2 * size // most
    while math.gcd(step, size) > 1:
        step += 1
    return range(end), range(end, size - end, step), range(size - end, size)
