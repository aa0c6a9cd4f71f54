"""A pass as a sequence of steps, with the moves between a caller's arrays and ring form."""

import numpy as np

from kernelzoo.device import Array, Launch
from kernelzoo.sphere._steps import Cut, Matrices, Span, Steps, in_turn


class Sequence:
    def __init__(self, steps: Steps) -> None:
        self._steps = steps
        self._launches: list[Launch] = []
        self._deliveries: list[Launch] = []
        self._totals: dict[int, Array] = {}

    def then(self, launch: Launch) -> None:
        self._launches.append(launch)

    def finish(self) -> Launch:
        return in_turn([*self._launches, *self._deliveries])

    def empty(self, *shape: int) -> Array:
        return self._steps.device.empty(shape, self._steps.dtype)

    def read(self, field: Array, cut: Cut, pitch: int) -> Array:
        """The field in ring form, from here on."""
        rings = self.empty(cut.rings, field.size // cut.points, pitch)
        self.then(self._steps.pack(field, rings, cut))
        return rings

    def write(self, field: Array, cut: Cut, pitch: int) -> Array:
        """Rings that become the field when the pass ends."""
        rings = self.empty(cut.rings, field.size // cut.points, pitch)
        self._deliveries.append(self._steps.unpack(rings, field, cut))
        return rings

    def read_parameter(self, parameter: Array) -> Array:
        """The parameter in the working precision."""
        if parameter.dtype == self._steps.dtype:
            return parameter
        return self.read(parameter, *_as_it_is(parameter))

    def start_total(self, gradient: Array) -> Array:
        """Zeros in the working precision, to add a parameter's gradient to. Tied parameters share them."""
        if id(gradient) not in self._totals:
            is_narrow = gradient.dtype != self._steps.dtype
            self._totals[id(gradient)] = self.write(gradient, *_as_it_is(gradient)) if is_narrow else gradient
            self.then(self._steps.clear(self._totals[id(gradient)]))
        return self._totals[id(gradient)]

    def sum_planes(self, rings: Array, length: int, gradient: Array) -> None:
        """A bias's gradient: each channel's sum over the batch and the points."""
        count, planes, pitch = rings.shape
        ones = self._steps.device.upload(np.ones((count, planes // gradient.size, pitch), self._steps.dtype))
        total = Matrices.dense(self.start_total(gradient), 1, gradient.size)
        self.then(self._steps.add_outer(Span.whole(rings), Span.whole(ones), length, total))


def _as_it_is(parameter: Array) -> tuple[Cut, int]:
    """The cut and the pitch with which ring form changes only the dtype."""
    row = parameter.size // parameter.shape[0]
    return Cut(row, row), row
