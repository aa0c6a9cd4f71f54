"""The state of a PyTorch module or optimiser: undoing a call's changes, and copying it for a reference."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from kernelwatch.model.errors import one_line
from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.dtypes import same_bits
from kernelwatch.worker.arrays.torch_arrays import from_numpy, to_numpy
from kernelwatch.worker.arrays.trees import named_leaves
from kernelwatch.worker.base_class.operands import Operands
from kernelwatch.worker.checks.references import UnusableReferenceError

_Gradients = list[tuple[Array, Array | None, Array | None]]  # a parameter, its `grad`, and a copy of that


class _State(ABC):
    """A `Holder`. A call may change a tensor in place, or put another in its place."""

    def __init__(self, name: str, subject: Any) -> None:
        self.name, self.subject = name, subject
        self.changing: set[str] = set()  # the inputs that are outputs too
        self.aliases: dict[str, str] = {}  # for a parameter that shares an input's memory, that input's name
        self.addresses: dict[str, int] = {}  # where its inputs were put
        self._gradients: _Gradients | None = None  # as they are before a call

    @abstractmethod
    def parameters(self, subject: Any = None) -> dict[str, Array]:
        """Those of the subject, or of a copy of it."""

    @abstractmethod
    def buffers(self, subject: Any = None) -> dict[str, Array]: ...

    @abstractmethod
    def _bindings(self) -> list[tuple[dict[Any, Any], dict[Any, Any]]]:
        """The dicts that hold the state, each with the entries to put back into it."""

    @abstractmethod
    def _constants(self) -> Iterable[Array]:
        """The subject's other tensors."""

    @abstractmethod
    def outputs(self) -> dict[str, Array]: ...

    def finish_setup(self, operands: Operands) -> None:
        tensors = self.parameters() | self.buffers()
        for name in tensors.keys() & operands.trees.leaves & operands.declared_inputs.keys():
            self._follow(operands, name, tensors[name])
        self._input_names = {id(array): name for name, array in operands.declared_inputs.items()}
        self._input_names |= {id(tensors[alias]): name for alias, name in self.aliases.items()}
        self._declared = set(operands.results)
        self._saved = {
            name: (each, each.detach().clone())
            for name, each in self.buffers().items()
            if id(each) not in self._input_names
        }
        saved_bytes = sum(each.nbytes for _, each in self._saved.values())
        operands.overhead.device_bytes += saved_bytes
        operands.overhead.host_bytes += saved_bytes if all(each.is_cpu for each in tensors.values()) else 0
        self._bound, self._first_gradients = self._bindings(), self._present_gradients()
        operands.trees.state_names |= {*tensors, *(f"{name}.grad" for name in self.parameters())}
        self._tensors = {id(each): each for each in (*tensors.values(), *self._constants())}
        try:  # a reference gets the subject as it is now, whatever calls do to it. The tensors are shared.
            self._template = deepcopy(self.subject, dict(self._tensors))
        except Exception as error:
            self._template = UnusableReferenceError(f"{self.name} cannot be copied: {one_line(error)}")

    def _follow(self, operands: Operands, name: str, tensor: Array) -> None:
        """The rest of the setup may have moved the tensor, as `to(memory_format=...)` does."""
        host, values = operands.host_inputs[name], to_numpy(tensor)
        may_change = operands.may_change(name)
        if values.dtype != host.dtype or not (may_change or same_bits(values, host)):
            raise ValueError(
                f"the setup changed {name} after declaring it; kernelwatch draws its values, "
                "and self.module takes its dtype as an argument"
            )
        if may_change or tensor.data_ptr() != self.addresses.get(name, tensor.data_ptr()):
            operands.move_input(name, tensor)

    def restore(self) -> None:
        for holder, entries in self._bound:
            holder.update(entries)
        for tensor, values in self._saved.values():
            if not _are_equal(tensor, values):
                tensor.data = tensor.data if tensor.shape == values.shape else values.clone()
                tensor.detach().copy_(values)
        if self._gradients is None:
            self._gradients = self._present_gradients()
        _put_back(self._gradients)

    def start_anew(self) -> None:
        self._gradients = self._first_gradients
        self.restore()
        self._gradients = None

    def has_changed(self) -> bool:
        gradients = self._first_gradients if self._gradients is None else self._gradients
        return bool(self._changed_buffers()) or any(
            parameter.grad is not gradient or (values is not None and not _are_equal(gradient, values))
            for parameter, gradient, values in gradients
        )

    def _changed_buffers(self) -> dict[str, Array]:
        saved = {name: values for name, (_, values) in self._saved.items()}
        buffers = self.buffers()
        return {
            name: buffers[name]
            for name in saved
            if name in buffers and not _are_equal(buffers[name], saved[name])
        }

    def _present_gradients(self) -> _Gradients:
        def copy_of(gradient: Array | None) -> Array | None:
            return (
                None if gradient is None or id(gradient) in self._input_names else gradient.detach().clone()
            )

        return [(each, each.grad, copy_of(each.grad)) for each in self.parameters().values()]

    def copy_with(self, inputs: dict[str, Array]) -> Any:
        """A copy on the CPU, whose tensors are the inputs, and whose other floats are as wide as those."""
        if isinstance(self._template, Exception):
            raise self._template

        def input_for(tensor: Array) -> Array:
            if isinstance(values := inputs[name := self._input_names[id(tensor)]], np.ndarray):
                inputs[name] = from_numpy(values).clone()
            return inputs[name]

        copies = {key: input_for(each) for key, each in self._tensors.items() if key in self._input_names}
        floats = (
            each.dtype for each in inputs.values() if torch.is_tensor(each) and each.is_floating_point()
        )
        dtype = next(floats, torch.float64)
        saved = {id(tensor): values for tensor, values in self._saved.values()}
        for key in self._tensors.keys() - copies.keys():
            copies[key] = _widened(saved.get(key, self._tensors[key]), dtype)
        for parameter, gradient, values in self._first_gradients:
            copy = copies[id(parameter)].requires_grad_(
                parameter.requires_grad or copies[id(parameter)].requires_grad
            )
            if gradient is not None:
                copy.grad = input_for(gradient) if values is None else _widened(values, dtype)
        return deepcopy(self._template, copies)

    def state_of(self, copy: Any) -> dict[str, Host]:
        parameters = self.parameters(copy)
        gradients = {f"{name}.grad": each.grad for name, each in parameters.items() if each.grad is not None}
        return {
            name: to_numpy(each).copy()
            for name, each in (parameters | self.buffers(copy) | gradients).items()
        }


class ModuleState(_State):
    """A buffer that is not persistent is taken to be a cache, and left alone."""

    def __init__(self, name: str, subject: Any, in_place: bool) -> None:
        super().__init__(name, subject)
        self.in_place = in_place

    @property
    def is_lazy(self) -> bool:
        return any(map(torch.nn.parameter.is_lazy, (*self.subject.parameters(), *self.subject.buffers())))

    def parameters(self, subject: Any = None) -> dict[str, Array]:
        return self._named(subject, lambda layer: layer._parameters)

    def buffers(self, subject: Any = None) -> dict[str, Array]:
        return self._named(subject, _persistent_buffers)

    def _named(self, subject: Any, tensors_of: Any) -> dict[str, Array]:
        """A tied tensor has the first of its names in the alphabet, whatever the order of the layers."""
        layers = (self.subject if subject is None else subject).named_modules(
            prefix=self.name, remove_duplicate=False
        )
        named = {
            f"{path}.{key}".replace("._orig_mod.", "."): tensor
            for path, layer in layers
            for key, tensor in tensors_of(layer).items()
            if _has_values(tensor)
        }
        first_names = {id(named[name]): name for name in sorted(named, reverse=True)}
        return {name: each for name, each in named.items() if first_names[id(each)] == name}

    def _bindings(self) -> list[tuple[dict[Any, Any], dict[Any, Any]]]:
        layers = list(self.subject.modules())
        return [
            *((layer._parameters, dict(layer._parameters)) for layer in layers),
            *((layer._buffers, _filled(_persistent_buffers(layer))) for layer in layers),
        ]

    def _constants(self) -> Iterable[Array]:
        for layer in self.subject.modules():
            for each in (*vars(layer).values(), *layer._parameters.values(), *layer._buffers.values()):
                if torch.is_tensor(each) and not torch.nn.parameter.is_lazy(each):
                    yield each

    def finish_setup(self, operands: Operands) -> None:
        super().finish_setup(operands)
        self._optimised = set(
            filter(operands.may_change, self.parameters().keys() & operands.declared_inputs.keys())
        )

    def outputs(self) -> dict[str, Array]:
        parameters = self.parameters()
        tensors = {
            name: each for name, each in (parameters | self.buffers()).items() if name in self.changing
        }
        had_none = {
            id(each) for each, gradient, _ in self._gradients or self._first_gradients if gradient is None
        }
        gradients = {
            f"{name}.grad": each.grad
            for name, each in parameters.items()
            if each.grad is not None and id(each) in had_none and name not in self._optimised
        }
        return tensors | self._changed_buffers() | gradients


class OptimiserState(_State):
    def __init__(self, name: str, subject: Any, parameter_names: list[str]) -> None:
        super().__init__(name, subject)
        self._parameter_names = parameter_names

    def parameters(self, subject: Any = None) -> dict[str, Array]:
        groups = (self.subject if subject is None else subject).param_groups
        return dict(
            zip(self._parameter_names, (each for group in groups for each in group["params"]), strict=True)
        )

    def buffers(self, subject: Any = None) -> dict[str, Array]:
        state = (self.subject if subject is None else subject).state
        by_name = {name: state.get(each, {}) for name, each in self.parameters(subject).items()}
        return {name: each for name, each in named_leaves(by_name, self.name) if _has_values(each)}

    def _bindings(self) -> list[tuple[dict[Any, Any], dict[Any, Any]]]:
        state = self.subject.state
        return [(each, dict(each)) for each in (state, *state.values(), *self.subject.param_groups)]

    def _constants(self) -> Iterable[Array]:
        settings = (value for group in self.subject.param_groups for value in group.values())
        return filter(torch.is_tensor, settings)

    def restore(self) -> None:
        for holder, _ in self._bound:  # a step may have added entries
            holder.clear()
        super().restore()

    def outputs(self) -> dict[str, Array]:
        tensors = self.parameters() | self.buffers()
        return {
            name: each
            for name, each in tensors.items()
            if self._input_names.get(id(each)) not in self._declared
        }


def is_float(tensor: Array) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _has_values(tensor: Any) -> bool:
    is_ready = torch.is_tensor(tensor) and not torch.nn.parameter.is_lazy(tensor)
    return bool(is_ready and tensor.layout == torch.strided and not tensor.is_quantized and tensor.numel())


def _persistent_buffers(layer: Any) -> dict[str, Array]:
    return {key: each for key, each in layer._buffers.items() if key not in layer._non_persistent_buffers_set}


def _filled(tensors: Mapping[str, Array]) -> dict[str, Array]:
    return {key: each for key, each in tensors.items() if _has_values(each)}


def _are_equal(first: Array, second: Array) -> bool:
    return bool(first.dtype == second.dtype and torch.equal(first.to_dense(), second.to_dense()))


def _put_back(gradients: _Gradients) -> None:
    for parameter, gradient, values in gradients:
        parameter.grad = gradient
        if gradient is not None and values is not None:
            gradient.detach().copy_(values)


def _widened(tensor: Array, dtype: Any) -> Array:
    if tensor.is_complex():
        dtype = torch.promote_types(dtype, torch.complex64)
    return tensor.detach().to("cpu", dtype if is_float(tensor) else tensor.dtype, copy=True)
