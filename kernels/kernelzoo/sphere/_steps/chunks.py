"""Making a convolution's K-fold intermediate a chunk of rings at a time, and using each at once."""

from collections.abc import Iterator
from typing import Protocol

from kernelzoo.device import Array, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._steps import Chunk, Span, Steps, Uses, in_turn


def chunks(steps: Steps, rings: int, planes: int, pitch: int, keeps: bool = False) -> Iterator[Chunk]:
    """Runs of rings, each with room for so many planes. Unless they are kept, they share it."""
    most = max(1, steps.chunk_bytes // (planes * pitch * steps.dtype.itemsize))
    buffer = None
    for first in range(0, rings, most):
        count = min(most, rings - first)
        if keeps or buffer is None:
            buffer = steps.device.empty((count, planes, pitch), steps.dtype)
        yield range(first, first + count), Span(buffer, range(count))


class Expands(Steps, Protocol):
    def expand(self, pattern: Pattern, table: Values, source: Array, target: Span) -> Launch:
        """Store the planes that `filter` describes."""


def filter_in_chunks(
    steps: Expands, pattern: Pattern, table: Values, source: Array, uses: Uses
) -> tuple[Launch, list[Chunk]]:
    _, planes, pitch = source.shape
    parts = list(chunks(steps, len(pattern.counts), planes * table.shape[1], pitch, uses.keeps))
    launches = []
    for rings, filtered in parts:
        launches.append(steps.expand(pattern.part(rings), table[pattern.entries(rings)], source, filtered))
        if mixing := uses.mixing:
            launches.append(
                steps.multiply(mixing.matrices, filtered, Span(mixing.target, rings), mixing.bias)
            )
        if outer := uses.outer:
            launches.append(steps.add_outer(Span(outer.left, rings), filtered, pattern.length, outer.total))
    return in_turn(launches), parts if uses.keeps else []
