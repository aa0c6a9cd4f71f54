"""The passes of a DISCO convolution, as steps.

Filtering turns each channel into K, one for each basis function. That intermediate is made a piece at a
time and mixed into the output at once, while it is still in the cache.
"""

from dataclasses import dataclass, field

from kernelzoo import _arguments
from kernelzoo.device import Array, Launch
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._sequence import Sequence
from kernelzoo.sphere._steps import Chunk, Cut, Matrices, Mixing, Outer, Span, Steps, Uses
from kernelzoo.sphere._steps.chunks import chunks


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
    _kept: list[Chunk] = field(default_factory=list)

    def prepare_forward(self) -> Launch:
        sequence = Sequence(self.steps)
        self._x = sequence.read(self.x, self._cut(self.x), self._pitch)
        self._weight = self._by_output(sequence.read_parameter(self.weight))
        bias = sequence.read_parameter(self.bias)
        y = sequence.write(self.y, self._cut(self.y), self._pitch)
        uses = Uses(Mixing(self._weight, y, bias), keeps=not (self.fused or self._filters_once))
        launch, self._kept = self.steps.filter(self.pattern, self.table, self._x, uses)
        sequence.then(launch)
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
        if self._filters_first:
            self._filter_then_mix(sequence, upstream, downstream, grad_weight if self._filters_once else None)
        else:
            self._mix_then_filter(sequence, upstream, downstream)
        if not self._filters_once:
            self._find_grad_weight(sequence, upstream, grad_weight)
        return sequence.finish()

    @property
    def _filters_first(self) -> bool:
        """Filtering and mixing commute, and the backward pass takes the order with the smaller intermediate.

        That is the output's planes on the input's rings if filtering goes first, and otherwise the reverse.
        """
        return bool(self.y.shape[1] * self._cut(self.x).rings <= self.x.shape[1] * self._cut(self.y).rings)

    @property
    def _filters_once(self) -> bool:
        """Whether the weight's gradient comes from the filtered gradient, which is in the cache anyway.

        It is then a sum over the input's rings. If the output has fewer, a kept intermediate takes less work.
        """
        return self._filters_first and (self.fused or self._cut(self.x).rings <= self._cut(self.y).rings)

    def _find_grad_weight(self, sequence: Sequence, upstream: Array, grad_weight: Array) -> None:
        total = self._by_output(sequence.start_total(grad_weight))
        for rings, filtered in self._kept:
            sequence.then(self.steps.add_outer(Span(upstream, rings), filtered, self.pattern.length, total))
        if self.fused:
            launch, _ = self.steps.filter(
                self.pattern, self.table, self._x, Uses(outer=Outer(upstream, total))
            )
            sequence.then(launch)

    def _filter_then_mix(
        self, sequence: Sequence, upstream: Array, downstream: Array, grad_weight: Array | None
    ) -> None:
        """The filtered gradient, times x, also gives the weight's gradient."""
        _, inputs, functions = self.weight.shape
        by_input = Cut(inputs * functions, functions)  # in ring form, a weight's first two axes change places
        weight = self._by_input(sequence.read(self.weight, by_input, functions))
        outer = None
        if grad_weight is not None:
            outer = Outer(self._x, self._by_input(sequence.write(grad_weight, by_input, functions)))
            sequence.then(self.steps.clear(outer.total.array))
        readers, order = self.pattern.transposed(range(downstream.shape[0]))
        launch, _ = self.steps.filter(
            readers, self.table[order], upstream, Uses(Mixing(weight, downstream), outer)
        )
        sequence.then(launch)

    def _mix_then_filter(self, sequence: Sequence, upstream: Array, downstream: Array) -> None:
        sequence.then(self.steps.clear(downstream))
        planes = downstream.shape[1] * self.table.shape[1]
        for rings, mixed in chunks(self.steps, upstream.shape[0], planes, self._pitch):
            part = self.pattern.part(rings)
            reached = range(part.rings.min(), part.rings.max() + 1)
            readers, order = part.transposed(reached)
            table = self.table[self.pattern.entries(rings)][order]
            sequence.then(self.steps.multiply(self._weight.transposed, Span(upstream, rings), mixed))
            sequence.then(self.steps.collect(readers, table, mixed.array, Span(downstream, reached)))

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
