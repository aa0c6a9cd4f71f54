"""The few steps that convolution and attention are made of. Each variant implements them once.

Steps work on fields in *ring form*: arrays of (rings, planes, pitch) in float32 or float64, where a plane is
one channel of one member of the batch. A ring's points lie side by side and repeat to fill the pitch, so a
vector can be read from any of them without wrapping around. Only `pack` and `unpack` see a caller's layout
and dtype. Like `prepare`, each method binds its arguments and returns a launch.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Protocol

import numpy as np

from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern

DType = np.dtype[Any]

# An exponent whose exponential is zero. It is finite, so that differences of two are too.
NEVER = -1e30
# Where a query's exponent is beyond this, the backward pass mends two roundings that would otherwise show.
# The exponent has lost digits, so the weights no longer add up to 1: the upstream gradient is divided by
# their sum. And a score's gradient is weight * (product - mean), which must vanish if one weight is 1:
# the mean comes from the result, so what it leaves of those very products, its remainder, is subtracted too.
STEEP = 64.0


class Cut(NamedTuple):
    """How a plane's points are dealt into rings. Points past its end read as zero."""

    points: int
    length: int
    phases: int = 1  # the rings that take turns along one row

    @property
    def rings(self) -> int:
        return ceil_div(self.points, self.length * self.phases) * self.phases


class Span(NamedTuple):
    """Some rings of an array. It takes the place of a slice, which an OpenCL buffer cannot give."""

    array: Array
    rings: range

    @classmethod
    def whole(cls, array: Array) -> "Span":
        return cls(array, range(array.shape[0]))

    @property
    def view(self) -> Array:
        return self.array[self.rings.start : self.rings.stop]

    @property
    def planes(self) -> int:
        return int(self.array.shape[1])

    @property
    def pitch(self) -> int:
        return int(self.array.shape[2])

    @property
    def offset(self) -> int:
        return self.rings.start * self.planes * self.pitch


class Matrices(NamedTuple):
    """A matrix for each group of planes."""

    array: Array
    shape: tuple[int, int, int]  # groups, rows, columns
    strides: tuple[int, int, int]  # in elements

    @classmethod
    def dense(cls, array: Array, groups: int, rows: int) -> "Matrices":
        columns = array.size // (groups * rows)
        return cls(array, (groups, rows, columns), (rows * columns, columns, 1))

    @property
    def transposed(self) -> "Matrices":
        (groups, rows, columns), (across, down, along) = self.shape, self.strides
        return Matrices(self.array, (groups, columns, rows), (across, along, down))


class Mixing(NamedTuple):
    """The arguments of `multiply`, whose source is the filtered planes."""

    matrices: Matrices
    target: Array
    bias: Array | None = None


class Outer(NamedTuple):
    """The arguments of `add_outer`, whose right factor is the filtered planes."""

    left: Array
    total: Matrices


class Uses(NamedTuple):
    """What becomes of the filtered planes while they are in the cache."""

    mixing: Mixing | None = None
    outer: Outer | None = None
    keeps: bool = False


Chunk = tuple[range, Span]  # some rings, and where they are


class Side(NamedTuple):
    """The queries or the keys of attention. A pair's weight is exp(scale * q.k + both their exponents).

    Every pass adds the key's exponent first. Rounded otherwise, a large score would not cancel the query's.
    """

    vectors: Array  # q or k
    values: Array  # of the keys, v; of the queries, the result or its gradient
    exponents: Array  # a plane for each head

    @property
    def heads(self) -> int:
        """Those of all the batch."""
        return int(self.exponents.shape[1])

    @property
    def depths(self) -> tuple[int, int]:
        """A head's channels of `vectors` and of `values`."""
        return self.vectors.shape[1] // self.heads, self.values.shape[1] // self.heads

    @property
    def scale(self) -> float:
        return float(self.depths[0] ** -0.5)


class Gradients(NamedTuple):
    queries: Array
    keys: Array
    values: Array


class Steps(Protocol):
    device: Device
    dtype: DType
    chunk_bytes: int  # how much of a large intermediate to make before using it

    def pitch(self, length: int) -> int:
        """That of rings of this length."""

    def block(self, points: int) -> int:
        """The length, and the pitch, of the rings that global attention cuts so many points into."""

    def pack(self, field: Array, rings: Array, cut: Cut) -> Launch: ...

    def unpack(self, rings: Array, field: Array, cut: Cut) -> Launch: ...

    def clear(self, array: Array) -> Launch: ...

    def multiply(
        self, matrices: Matrices, source: Span, target: Span, bias: Array | None = None, adds: bool = False
    ) -> Launch:
        """At every point, `target = matrices @ source + bias`, or with `adds`, `+=`."""

    def add_outer(self, left: Span, right: Span, length: int, total: Matrices) -> Launch:
        """Add the outer products of each group's planes, at every point, to `total`."""

    def filter(
        self, pattern: Pattern, table: Values, source: Array, uses: Uses
    ) -> tuple[Launch, list[Chunk]]:
        """Filtered plane `c * K + k` is the sum of plane c's neighbours, times column k of the table's K.

        Beside the launch, it returns the chunks that are kept.
        """

    def collect(self, pattern: Pattern, table: Values, source: Array, target: Span) -> Launch:
        """Add to plane c the sum, over k too, of the neighbours in plane `c * K + k` times column k."""

    def attend(self, pattern: Pattern | None, queries: Side, keys: Side) -> Launch:
        """Set the queries' values, and their exponents so that each one's weights add up to 1.

        Without a pattern every query reads every key.
        """

    def attend_backward(
        self, pattern: Pattern | None, queries: Side, keys: Side, result: Array, gradients: Gradients
    ) -> Launch:
        """The queries' values are the gradient of `result`, which `attend` gave. They may be overwritten."""


def open_steps(variant: str, device: Device, storage: DType) -> Steps:
    dtype = np.dtype(np.float64 if storage == np.float64 else np.float32)
    if variant == "numba":
        from kernelzoo.sphere._steps.numba import NumbaSteps

        return NumbaSteps(device, dtype)
    if variant == "kernel":
        from kernelzoo.sphere._steps.kernel import KernelSteps

        return KernelSteps(device, dtype)
    from kernelzoo.sphere._steps.array import ArraySteps

    return ArraySteps(device, dtype)


def in_turn(launches: Iterable[Launch]) -> Launch:
    fixed = tuple(launches)

    def launch() -> None:
        for step in fixed:
            step()

    return launch
