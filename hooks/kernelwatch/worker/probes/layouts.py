"""The layouts of the probes of strides. Each is a view, made by operations that every array library has."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from kernelwatch.model.probes import VALUES, Probe
from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.any_array import on_host
from kernelwatch.worker.arrays.dtypes import poison_byte
from kernelwatch.worker.base_class.operands import Draw, Operands
from kernelwatch.worker.probes import HostArrays

_Shape = tuple[int, ...]
EXPANDED, REVERSED = "expanded", "reversed"
_PADDING = 3  # elements after each row, so that no row but the first is aligned


class Layout(NamedTuple):
    words: str
    fewest_axes: int
    buffer_shape: Callable[[_Shape], _Shape] = lambda shape: shape
    view: Callable[[Any, Array, _Shape], Array] = lambda xp, buffer, shape: buffer


LAYOUTS = {
    "sliced": Layout(
        "is every second element of a longer array",
        1,
        lambda shape: (*shape[:-1], 2 * shape[-1]),
        lambda xp, buffer, shape: buffer[..., ::2],
    ),
    "transposed": Layout(
        "is transposed",
        2,
        lambda shape: (*shape[:-2], shape[-1], shape[-2]),
        lambda xp, buffer, shape: xp.swapaxes(buffer, -1, -2),
    ),
    "padded": Layout(
        "is a slice of an array with longer rows",
        2,
        lambda shape: (*shape[:-1], shape[-1] + _PADDING),
        lambda xp, buffer, shape: buffer[..., : shape[-1]],
    ),
    EXPANDED: Layout("is expanded along its first axis, with a stride of 0", 1),
    "unaligned": Layout(
        "starts one element after an aligned address",
        1,
        lambda shape: (math.prod(shape) + 1,),
        lambda xp, buffer, shape: buffer[1:].reshape(shape),
    ),
    "channels last": Layout(
        "has its second axis last in memory",
        4,
        lambda shape: (shape[0], *shape[2:], shape[1]),
        lambda xp, buffer, shape: xp.moveaxis(buffer, -1, 1),
    ),
    "outer axes swapped": Layout(
        "has its first two axes swapped in memory",
        3,
        lambda shape: (shape[1], shape[0], *shape[2:]),
        lambda xp, buffer, shape: xp.swapaxes(buffer, 0, 1),
    ),
    REVERSED: Layout("runs backwards in memory", 1, view=lambda xp, buffer, shape: buffer[..., ::-1]),
}


def layouts_for(shape: _Shape, is_written: bool) -> list[str]:
    fitting = (name for name, layout in LAYOUTS.items() if len(shape) >= layout.fewest_axes)
    return [name for name in fitting if math.prod(shape) > 1 and not (is_written and name == EXPANDED)]


def has_hard_values(probe: Probe) -> bool:
    """Whether its values are unlike the class's own. Those of an expanded input are equal along an axis."""
    return probe.kind == VALUES or probe.change == EXPANDED


def as_expanded(values: Host) -> Host:
    """The values that the kernel sees in the layout `EXPANDED`."""
    return np.broadcast_to(values[:1], values.shape)


class ProbedOperands(Operands):
    """A case's arrays, of which those that a probe of strides names are views. Any gaps hold NaN."""

    def __init__(self, probe: Probe, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._layout = probe.change
        self._laid_out = probe.arrays if probe.change in LAYOUTS else ()
        self._buffers: dict[str, Array] = {}

    def add_input(self, name: str, draw: Draw, dtype: DTypeLike | None, in_place: bool) -> Array:
        if name not in self._laid_out:
            return super().add_input(name, draw, dtype, in_place)
        array = super().add_input(name, lambda rng: np.ascontiguousarray(on_host(draw(rng))), dtype, in_place)
        if self._layout == EXPANDED:  # a kernel that ignores the stride reads the other rows
            array = self.declared_inputs[name] = self._device.xp.broadcast_to(array[:1], array.shape)
            if isinstance(array, np.ndarray):
                array.flags.writeable = True  # some wrappers refuse a read-only array, whatever its strides
        return array

    def allocate(self, name: str, shape: _Shape, dtype: np.dtype[Any], is_written: bool) -> Array:
        if name not in self._laid_out:
            return super().allocate(name, shape, dtype, is_written)
        layout = LAYOUTS[self._layout]
        self._buffers[name] = super().allocate(name, layout.buffer_shape(shape), dtype, is_written)
        self._device.fill_bytes(self._buffers[name], poison_byte(dtype))
        return layout.view(self._device.xp, self._buffers[name], shape)

    def poison(self, names: Iterable[str]) -> None:
        names = set(names)
        super().poison(names - self._buffers.keys())
        for name in names & self._buffers.keys() & self._poison.keys():
            self._device.fill_bytes(self._buffers[name], self._poison[name])

    def drawn(self, generation: int) -> HostArrays:
        self.draw(generation)
        return self._drawn[generation]
