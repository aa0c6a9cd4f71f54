"""The arrays of a case, kept so that the harness can poison, restore, redraw and compare them."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernelwatch.model.errors import Skip, WrongResultError
from kernelwatch.worker.arrays import Array
from kernelwatch.worker.arrays.any_array import on_host
from kernelwatch.worker.arrays.donation import Donatable, jax_arrays_reached_from
from kernelwatch.worker.arrays.dtypes import dtype_named, is_exact, poison_byte, same_bits
from kernelwatch.worker.base_class.guards import Guards
from kernelwatch.worker.base_class.input_copies import InputCopy, copies_among
from kernelwatch.worker.base_class.input_trees import InputTrees, generator_for
from kernelwatch.worker.base_class.memory_budget import MemoryBudget
from kernelwatch.worker.base_class.returned import Returned
from kernelwatch.worker.checks.deviation import WORST_ERROR
from kernelwatch.worker.devices.device import Device
from kernelwatch.worker.observers import Overhead

Draw = Callable[[np.random.Generator], Any]  # it returns an array, or a tree of them

_CHECKED_GENERATIONS = 0, 1
_SMALL_BYTES = 2**20  # inputs up to this size are checked for changes at every reload, others at each check


@dataclass
class _Input:
    draw: Draw
    array: Array
    pristine: Array | None  # a device copy to restore from, if the kernel overwrites the input


class Operands:
    """A case's arrays. A generation is one draw of all inputs; the first two have references and are kept."""

    def __init__(self, device: Device, dtype: np.dtype[Any], memory_budget: MemoryBudget) -> None:
        self._device, self._dtype, self.memory_budget = device, dtype, memory_budget
        self._inputs: dict[str, _Input] = {}
        self._drawn: dict[int, dict[str, NDArray[Any]]] = {0: {}}
        self._declared_bytes = self._latest = 0
        self.generation = 0  # the one now loaded in the arrays
        self.guards = Guards(device)
        self.results: dict[str, Array] = {}  # the declared outputs and inouts
        self.trees = InputTrees()
        self.returned = Returned(holders=self.trees.holders)
        self.declared_inputs: dict[str, Array] = {}  # the inputs, as the class got them
        self._input_copies: list[InputCopy] = []
        self._donatable = Donatable()  # the setup's arrays that are no inputs
        self.is_differentiated = False  # if so, the forward pass resets the inputs, and `restore` does not
        self._poison: dict[str, int] = {}
        self.transfer_seconds = 0.0
        self.overhead = Overhead()

    def add_input(self, name: str, draw: Draw, dtype: DTypeLike | None, in_place: bool) -> Array:
        started = time.perf_counter()
        drawn = _drawn_by(name, draw, 0)
        host = self._converted(name, drawn, None if dtype is None else dtype_named(dtype))
        if self._device.arrays.keeps_strides and (strides := _strides_of(drawn)):
            span = 1 + sum((extent - 1) * stride for extent, stride in zip(host.shape, strides, strict=True))
            flat = self.allocate(name, (span,), host.dtype, is_written=in_place)
            self._device.fill_bytes(flat, poison_byte(host.dtype))
            array = self._device.arrays.strided(flat, host.shape, strides)
        else:
            array = self.allocate(name, host.shape, host.dtype, is_written=in_place)
        allocated = time.perf_counter()
        self._device.write(array, host)
        self._device.sync()
        self.transfer_seconds += time.perf_counter() - allocated
        self._inputs[name] = _Input(draw, array, None)
        self._drawn[0][name], self.declared_inputs[name] = host, array
        if in_place:
            self.results[name] = array
            self.allow_changes(name)
        self.overhead.host_bytes += host.nbytes
        self.overhead.seconds += time.perf_counter() - started
        return array

    def allow_changes(self, name: str) -> None:
        """Lets the kernel change this input, which is then restored before each call."""
        if not self.may_change(name):
            self._inputs[name].pristine = self._device.upload(host := self.host_inputs[name])
            self.overhead.device_bytes += host.nbytes
            if not self._device.is_gpu:
                self.overhead.host_bytes += host.nbytes

    def may_change(self, name: str) -> bool:
        return self._inputs[name].pristine is not None

    def move_input(self, name: str, array: Array) -> None:
        """From now on the kernel reads this input from another array, as after a module's `to`."""
        self._inputs[name].array = self.declared_inputs[name] = array

    def add_output(self, name: str, shape: int | Sequence[int], dtype: DTypeLike | None) -> Array:
        extents, started = tuple(shape) if isinstance(shape, Sequence) else (shape,), time.perf_counter()
        element = self._dtype if dtype is None else dtype_named(dtype)
        self.results[name] = self.allocate(name, extents, element, is_written=True)
        self._poison[name] = poison_byte(element)
        self.poison([name])  # touches its pages, which only then count as used memory
        self._device.sync()
        self.overhead.seconds += time.perf_counter() - started
        return self.results[name]

    def allocate(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any], is_written: bool) -> Array:
        """An array between guard zones."""
        if name in self._inputs or name in self.results:
            raise ValueError(f"two arrays are called {name!r}")
        if is_written and not self._device.arrays.has_outputs:
            raise ValueError(
                f"this library's arrays cannot be written to; return {name} from the timing method"
            )
        nbytes, limit = math.prod(shape) * dtype.itemsize, self._device.largest_array_bytes()
        if limit is not None and nbytes > limit:
            raise Skip(f"{name} takes {nbytes / 1e9:.3g} GB; the device allows {limit / 1e9:.3g} GB an array")
        self._declared_bytes += nbytes
        if not self.memory_budget.knows_the_cost:
            self.memory_budget.skip_unless_it_fits(self._declared_bytes)
        before = self.guards.nbytes
        array = self.guards.allocate(name, shape, dtype, is_written)
        self.overhead.device_bytes += self.guards.nbytes - before
        if not self._device.is_gpu:
            self.overhead.host_bytes += self.guards.nbytes - before
        return array

    def finish_setup(self, attributes: dict[str, Any]) -> None:
        """Finds what the class's attributes hold: copies of inputs, and arrays that a call may donate."""
        self._renew()
        others = {name: value for name, value in attributes.items() if value is not self}
        declared = [*self.declared_inputs.values(), *self.results.values()]
        inputs = {name: host for name, host in self.host_inputs.items() if not self.may_change(name)}
        self._input_copies = list(copies_among(others.values(), self._device.arrays, declared, inputs))
        if self._device.arrays.donates:
            known = {id(array) for array, _ in self._arrays_of_inputs()}
            reached = jax_arrays_reached_from(others.values())
            self._donatable = Donatable(array for array in reached if id(array) not in known)
            self.overhead.host_bytes += self._donatable.host_bytes
            self._donatable.watch(attributes, self._device.arrays.arrays_in)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def in_place(self) -> bool:
        """Whether every call needs `restore` first. Some reasons show only after a call."""
        self._renew()
        return not self.is_differentiated and (
            self._donatable.has_donated
            or any(map(self.may_change, self._inputs))
            or any(holder.has_changed() for holder in self.trees.holders)
        )

    @property
    def host_inputs(self) -> dict[str, NDArray[Any]]:
        return self._drawn[self.generation]

    def output_names(self) -> list[str]:
        """The outputs of the last call, for a class that has no reference to name them."""
        declared = list(map(id, self.results.values()))
        names = self.returned.name_by_position(self.results)
        returned = (name for name in names if id(self.returned[name]) not in declared)
        state = () if self.is_differentiated else self.returned.state
        return list(dict.fromkeys([*self.results, *returned, *state]))

    def read(self, name: str) -> NDArray[Any]:
        if name not in self.results:
            return np.atleast_1d(self.returned.read(name))
        return np.atleast_1d(self._device.read(self.results[name]))

    def holds(self, name: str, values: NDArray[Any]) -> bool:
        """Whether the output has these values, bit for bit."""
        if name not in self.results:
            return same_bits(self.read(name), values)
        return self._device.arrays.holds(self.results[name], values)

    def read_result(self, name: str) -> NDArray[Any]:
        """Like `read`, but its time is added to the case's transfer time."""
        started = time.perf_counter()
        values = self.read(name)
        self.transfer_seconds += time.perf_counter() - started
        return values

    def copies(self, names: Iterable[str]) -> dict[str, NDArray[Any]]:
        return {name: np.require(self.read(name), requirements="O") for name in names}

    def put_back(self, copies: Mapping[str, NDArray[Any]]) -> None:
        for name, values in copies.items():
            if name in self.results:
                self._device.write(self.results[name], values.reshape(self.results[name].shape))
            else:
                self.returned.put_back(name, values)

    def restore(self) -> None:
        """Readies the inputs for another call."""
        if not self.is_differentiated:
            self.reset()

    def reset(self) -> None:
        """Undoes what calls did to the inputs, and to the modules and optimisers that hold them."""
        self._renew()
        for holder in self.trees.holders:
            holder.restore()
        self._copy_the_pristine()

    def _renew(self) -> None:
        if self._device.arrays.donates:
            self._donatable.renew(self._arrays_of_inputs())

    def _arrays_of_inputs(self) -> list[tuple[Array, NDArray[Any]]]:
        """Each array that holds an input or a copy of one, with the values that it should have."""
        hosts = self.host_inputs
        copies = [(array, hosts[name].transpose(axes)) for name, array, axes in self._input_copies]
        return [*((entry.array, hosts[name]) for name, entry in self._inputs.items()), *copies]

    def _copy_the_pristine(self) -> None:
        for entry in self._inputs.values():
            if entry.pristine is not None:
                self._device.copy(entry.array, entry.pristine)

    def poison(self, names: Iterable[str]) -> None:
        for name in self._poison.keys() & names:
            self._device.fill_bytes(self.results[name], self._poison[name])

    def is_unwritten(self, name: str) -> bool:
        values = self.read(name)
        return bool(values.size and (values.reshape(-1).view(np.uint8) == poison_byte(values.dtype)).all())

    def draw(self, generation: int) -> None:
        """Draws a generation's inputs on the host, only once, since a user's `draw` may count its calls."""
        if generation in self._drawn:
            return
        kept, first = (*_CHECKED_GENERATIONS, self.generation), self._drawn[0]
        self._drawn = {number: values for number, values in self._drawn.items() if number in kept}
        with self.trees.drawing(generation):
            drawn = {
                name: self._converted(name, _drawn_by(name, entry.draw, generation), first[name].dtype)
                for name, entry in self._inputs.items()
            }
        if generation == 1 and drawn and all(same_bits(drawn[name], first[name]) for name in drawn):
            raise ValueError("no input is drawn from its generator, so a remembered result would pass")
        self._drawn[generation], self._latest = drawn, max(self._latest, generation)

    def load(self, generation: int) -> None:
        """Put that generation's values into the same arrays."""
        self.draw(generation)
        self._require_unchanged_inputs(_SMALL_BYTES)
        self.generation = generation
        for name, entry in self._inputs.items():
            target = entry.array if entry.pristine is None else entry.pristine
            self._device.write(target, self.host_inputs[name])
        for name, array, axes in self._input_copies:
            self._device.write(array, self.host_inputs[name].transpose(axes))
        for holder in self.trees.holders:
            holder.start_anew()
        if self.trees.holders:  # a `before_` method may run the module
            self._copy_the_pristine()

    def load_values(self, inputs: Mapping[str, NDArray[Any]]) -> None:
        """Puts these values into the input arrays, rounded to their dtypes."""
        generation = -2 if self.generation == -1 else -1  # the one that is loaded must stay known
        with np.errstate(over="ignore"):
            first = self._drawn[0].items()
            self._drawn[generation] = {
                name: np.array(inputs[name], each.dtype, order="C") for name, each in first
            }
        self.load(generation)

    def load_unseen(self) -> None:
        self.load(self._latest + 1)

    def require_intact(self) -> None:
        self.guards.require_intact()
        self._require_unchanged_inputs(math.inf)

    def _require_unchanged_inputs(self, most_bytes: float) -> None:
        self._renew()
        for name, entry in self._inputs.items():
            host = self.host_inputs[name]
            is_compared = entry.pristine is None and host.nbytes <= most_bytes
            if is_compared and not self._device.arrays.holds(entry.array, host):
                raise WrongResultError(f"the kernel changed its input {name}", WORST_ERROR)

    def _converted(self, name: str, values: NDArray[Any], dtype: np.dtype[Any] | None) -> NDArray[Any]:
        if dtype is None and values.dtype.kind == "c":
            dtype = np.result_type(self._dtype, np.complex64)
        elif dtype is None:
            dtype = values.dtype if is_exact(values.dtype) else self._dtype
        host = np.ascontiguousarray(values, self._device.arrays.native(dtype))
        host = host.reshape(values.shape if name in self.trees.leaves else host.shape)  # a lone scalar is 1-D
        host.flags.writeable = False
        return host


def _drawn_by(name: str, draw: Draw, generation: int) -> NDArray[Any]:
    return on_host(draw(generator_for(name, generation)))


def _strides_of(values: NDArray[Any]) -> list[int] | None:
    """The strides in elements. None if the array is contiguous, runs backwards or overlaps itself."""
    strides, reach = [stride // values.itemsize for stride in values.strides], 1
    for stride, extent in sorted(zip(strides, values.shape, strict=True)):
        if stride < (reach if extent > 1 else 0):
            return None
        reach += (extent - 1) * stride
    return None if values.flags.c_contiguous else strides
