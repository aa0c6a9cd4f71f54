"""The passes of a DISCO convolution, as steps.

Filtering turns each channel into K, one for each basis function. That intermediate is made a chunk of rings
at a time and mixed into the output at once, while it is still in the cache.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kernelzoo import _arguments
from kernelzoo.device import Array, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._sequence import Sequence
from kernelzoo.sphere._steps import Cut, Matrices, Span, Steps


@dataclass
class Convolution:
    steps: Steps
    pattern: Pattern
    table: Values
    x: Array
    weight: Array
    bias: Array
    y: Array
    groups: int
    fused: bool
    _kept: list[tuple[range, Span]] = field(default_factory=list)

    def prepare_forward(self) -> Launch:
        sequence = Sequence(self.steps)
        self._x = sequence.read(self.x, self._cut(self.x), self._pitch)
        self._weight = self._by_output(sequence.read_parameter(self.weight))
        bias = sequence.read_parameter(self.bias)
        y = sequence.write(self.y, self._cut(self.y), self._pitch)
        for rings, filtered in self._filter(sequence, self.pattern, self.table, self._x, not self.fused):
            sequence.then(self.steps.multiply(self._weight, filtered, Span(y, rings), bias))
            if not self.fused:
                self._kept.append((rings, filtered))
        return sequence.finish()

    def prepare_backward(self, grad_y: Array, grad_x: Array, grad_weight: Array, grad_bias: Array) -> Launch:
        _arguments.check_matching(self.y.shape, self.x.dtype, grad_y=grad_y)
        _arguments.check_matching(self.x.shape, self.x.dtype, grad_x=grad_x)
        _arguments.check_matching(self.weight.shape, self.x.dtype, grad_weight=grad_weight)
        _arguments.check_matching(self.bias.shape, self.x.dtype, grad_bias=grad_bias)
        gradients = {"grad_x": grad_x, "grad_weight": grad_weight, "grad_bias": grad_bias}
        inputs = {"grad_y": grad_y, "weight": self.weight, "bias": self.bias}
        _arguments.check_outputs(gradients, inputs, in_place=["grad_y"])
        sequence = Sequence(self.steps)
        upstream = sequence.read(grad_y, self._cut(self.y), self._pitch)
        downstream = sequence.write(grad_x, self._cut(self.x), self._pitch)
        sequence.sum_planes(upstream, self.pattern.length, grad_bias)
        # Filtering and mixing commute. The K-fold intermediate is the output's planes on the input's rings
        # if filtering goes first, and otherwise the reverse.
        filters_first = upstream.shape[1] * downstream.shape[0] <= downstream.shape[1] * upstream.shape[0]
        if filters_first:
            self._filter_then_mix(sequence, upstream, downstream, grad_weight if self.fused else None)
        else:
            self._mix_then_filter(sequence, upstream, downstream)
        if not (self.fused and filters_first):
            total = self._by_output(sequence.start_total(grad_weight))
            for rings, filtered in self._kept or self._filter(sequence, self.pattern, self.table, self._x):
                sequence.then(
                    self.steps.add_outer(Span(upstream, rings), filtered, self.pattern.length, total)
                )
        return sequence.finish()

    def _filter_then_mix(
        self, sequence: Sequence, upstream: Array, downstream: Array, grad_weight: Array | None
    ) -> None:
        """The filtered gradient, times x, also gives the weight's gradient."""
        _, inputs, functions = self.weight.shape
        by_input = Cut(inputs * functions, functions)  # in ring form, a weight's first two axes change places
        weight = self._by_input(sequence.read(self.weight, by_input, functions))
        if grad_weight is not None:
            total = self._by_input(sequence.write(grad_weight, by_input, functions))
            sequence.then(self.steps.clear(total.array))
        readers, order = self.pattern.transposed(range(downstream.shape[0]))
        for rings, filtered in self._filter(sequence, readers, self.table[order], upstream):
            sequence.then(self.steps.multiply(weight, filtered, Span(downstream, rings)))
            if grad_weight is not None:
                sequence.then(self.steps.add_outer(Span(self._x, rings), filtered, readers.length, total))

    def _mix_then_filter(self, sequence: Sequence, upstream: Array, downstream: Array) -> None:
        sequence.then(self.steps.clear(downstream))
        for rings, mixed in self._chunks(upstream.shape[0], downstream.shape[1], keeps=False):
            part = self.pattern.part(rings)
            reached = range(part.rings.min(), part.rings.max() + 1)
            readers, order = part.transposed(reached)
            table = self.table[self.pattern.entries(rings)][order]
            sequence.then(self.steps.multiply(self._weight.transposed, Span(upstream, rings), mixed))
            sequence.then(self.steps.collect(readers, table, mixed.array, Span(downstream, reached)))

    def _filter(
        self, sequence: Sequence, pattern: Pattern, table: Values, source: Array, keeps: bool = False
    ) -> Iterator[tuple[range, Span]]:
        """Add the filtering of each chunk to the sequence, and yield it for the caller to add its use."""
        for rings, chunk in self._chunks(len(pattern.counts), source.shape[1], keeps):
            sequence.then(
                self.steps.expand(pattern.part(rings), table[pattern.entries(rings)], source, chunk)
            )
            yield rings, chunk

    def _chunks(self, rings: int, planes: int, keeps: bool) -> Iterator[tuple[range, Span]]:
        """Runs of rings, each with room for K times the planes. Unless they are kept, they share it."""
        shape = (planes * self.table.shape[1], self._pitch)
        most = max(1, self.steps.chunk_bytes // (shape[0] * shape[1] * self.steps.dtype.itemsize))
        buffer = None
        for first in range(0, rings, most):
            count = min(most, rings - first)
            if keeps or buffer is None:
                buffer = self.steps.device.empty((count, *shape), self.steps.dtype)
            yield range(first, first + count), Span(buffer, range(count))

    def _by_output(self, weight: Array) -> Matrices:
        return Matrices.dense(weight, self.groups, self.y.shape[1] // self.groups)

    def _by_input(self, weight: Array) -> Matrices:
        inputs, outputs, functions = weight.shape
        columns = outputs // self.groups * functions
        return Matrices(weight, (self.groups, inputs, columns), (columns, outputs * functions, 1))

    def _cut(self, array: Array) -> Cut:
        rows, columns = array.shape[2:]
        return Cut(rows * columns, self.pattern.length, columns // self.pattern.length)

    @property
    def _pitch(self) -> int:
        return self.steps.pitch(self.pattern.length)
