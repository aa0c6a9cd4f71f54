"""Declaring a PyTorch module or optimiser: which of its tensors become inputs, and with what values."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

from kernelwatch.worker.arrays import Array
from kernelwatch.worker.arrays.dtypes import dtype_named, is_exact, same_bits
from kernelwatch.worker.arrays.torch_arrays import to_numpy, torch_dtype
from kernelwatch.worker.base_class.operands import Draw, Operands
from kernelwatch.worker.base_class.parameter_values import (
    around_one,
    around_zero,
    for_a_parameter,
    in_the_form_of,
)
from kernelwatch.worker.base_class.torch_state import ModuleState, OptimiserState, is_float
from kernelwatch.worker.checks.references import has_reference
from kernelwatch.worker.devices.device import Device


def declare(
    operands: Operands,
    device: Device,
    name: str,
    built: Any,
    build: Callable[[], Any],
    dtype: DTypeLike | None,
    in_place: bool,
) -> Any:
    if isinstance(built, torch.optim.Optimizer):
        state = _add_optimiser(operands, name, built)
        _draw_gradients(operands, state)
        _draw_optimiser_state(operands, state)
        return built
    module = ModuleState(
        name, getattr(built, "_orig_mod", built), in_place
    )  # within `torch.compile`'s wrapper
    operands.trees.add(name, module.copy_with)
    operands.trees.holders.append(module)
    random_buffers = _random_buffers(module, build)
    built.to(device.kind)
    element = operands.dtype if dtype is None else dtype_named(dtype)
    for tensor in (*built.parameters(), *built.buffers()):
        if is_float(tensor) and not is_exact(element):  # `to` would drop a complex one's imaginary part
            wanted = np.result_type(element, np.complex64) if tensor.is_complex() else element
            tensor.data = tensor.data.to(torch_dtype(wanted))
    _draw_module(operands, module, random_buffers)
    return built


def finish(benchmark: Any, method: str, params: Sequence[Any]) -> None:
    """Declares what only the end of the setup shows: lazy parameters, and optimisers in attributes."""
    operands = benchmark._operands
    if lazy := [each for each in operands.trees.holders if isinstance(each, ModuleState) and each.is_lazy]:
        getattr(benchmark, method)(*params)
        for module in lazy:
            module.subject.zero_grad()
            _draw_module(operands, module, set())
    known = {id(holder.subject) for holder in operands.trees.holders}
    declared = set(map(id, operands.declared_inputs.values()))
    for name, value in list(vars(benchmark).items()):
        if not isinstance(value, torch.optim.Optimizer) or id(value) in known:
            continue
        if all(id(each) in declared for group in value.param_groups for each in group["params"]):
            state = _add_optimiser(operands, name, value)
            if not has_reference(benchmark, method):  # which would take the step to be the first
                _draw_optimiser_state(operands, state)
    for holder in operands.trees.holders:
        holder.finish_setup(operands)


def _random_buffers(module: ModuleState, build: Callable[[], Any]) -> set[str]:
    """The buffers that come out differently when the module is built again."""
    tables = {name: each for name, each in module.buffers().items() if is_float(each) and not _is_blank(each)}
    if not tables:
        return set()
    built = build()
    again = ModuleState(module.name, getattr(built, "_orig_mod", built), False).buffers()
    return {
        name
        for name in tables.keys() & again.keys()
        if not same_bits(*map(to_numpy, (tables[name], again[name])))
    }


def _is_blank(tensor: Array) -> bool:
    values = to_numpy(tensor)
    return bool((values == 0).all() or (values == 1).all())


def _draw_module(operands: Operands, module: ModuleState, random_buffers: set[str]) -> None:
    """Any other buffer, such as a mask or a table of sines, is part of the code, and keeps its values."""
    parameters = module.parameters()
    # Two parameters may be tied through their memory alone.
    memory = {name: (each.data_ptr(), each.shape, each.stride()) for name, each in parameters.items()}
    first_with = {memory[name]: name for name in sorted(memory, reverse=True)}
    declared = set(map(id, operands.declared_inputs.values()))
    for name, tensor in sorted((parameters | module.buffers()).items()):
        shape, is_buffer = tuple(tensor.shape), name not in parameters
        if id(tensor) in declared:
            continue
        if not is_buffer and first_with[memory[name]] != name:
            tensor.data = parameters[first_with[memory[name]]].data
            module.aliases[name] = first_with[memory[name]]
            continue
        if is_float(tensor) and (not is_buffer or name in random_buffers):
            _make_an_input(operands, name, tensor, for_a_parameter(name, shape, shape[0] if shape else 1))
        elif is_float(tensor) and shape and _is_blank(tensor):
            _make_an_input(operands, name, tensor, around_one(shape))
        else:
            continue
        module.addresses[name] = tensor.data_ptr()
        if is_buffer or module.in_place:
            operands.allow_changes(name)
            module.changing.add(name)


def _add_optimiser(operands: Operands, name: str, optimiser: Any) -> OptimiserState:
    names = {id(array): leaf for leaf, array in operands.declared_inputs.items()}
    parameters = [each for group in optimiser.param_groups for each in group["params"]]
    if not all(id(each) in names for each in parameters):
        raise ValueError(f"the parameters of {name} must come from self.module or self.inout")
    state = OptimiserState(name, optimiser, [names[id(each)] for each in parameters])
    operands.trees.add(name, state.copy_with)
    operands.trees.holders.append(state)
    for leaf in state.parameters():
        operands.allow_changes(leaf)
        state.changing.add(leaf)
    return state


def _draw_gradients(operands: Operands, state: OptimiserState) -> None:
    for name, parameter in state.parameters().items():
        if parameter.grad is None and (parameter.requires_grad or name in operands.results):
            gradient = torch.zeros_like(parameter)
            _make_an_input(operands, f"{name}.grad", gradient, around_zero(tuple(parameter.shape)))
            operands.allow_changes(f"{name}.grad")  # some optimisers use it as scratch space
            parameter.grad = gradient


def _draw_optimiser_state(operands: Operands, state: OptimiserState) -> None:
    """Takes a step, which creates the state, and draws that. A first step would hide the decay rates."""
    if state.subject.state:
        return
    parameters = state.parameters()
    before = [(each, each.detach().clone(), each.grad) for each in parameters.values()]
    for name, each in parameters.items():
        if each.requires_grad or name in operands.results:
            each.grad = torch.full_like(each, -1)  # so that a mean turns negative, and a mean square does not
    with suppress(Exception):  # it may need a closure; any other error recurs in the timed call
        state.subject.step()
    for each, values, gradient in before:
        each.detach().copy_(values)
        each.grad = gradient
    for name, tensor in state.buffers().items():
        if is_float(tensor) and tensor.ndim:
            is_signed = tensor.is_complex() or bool((to_numpy(tensor) <= 0).any())
            _make_an_input(
                operands, name, tensor, (around_zero if is_signed else around_one)(tuple(tensor.shape))
            )
            operands.allow_changes(name)


def _make_an_input(operands: Operands, name: str, tensor: Array, values: Draw) -> None:
    """The tensor stays the object that it is, since others may hold it, and gets an input's memory."""
    like = to_numpy(tensor)
    operands.trees.leaves.add(name)
    if not name.endswith(".grad"):
        operands.trees.parameters.add(name)
    tensor.data = operands.add_input(name, in_the_form_of(values, like), like.dtype, in_place=False)
    operands.declared_inputs[name] = tensor
