"""Declaring an input, which may be a tree, and a module. Each leaf becomes one of the operands' inputs."""

import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from kernelwatch.worker.arrays import Array
from kernelwatch.worker.arrays.any_array import is_array, is_random_key, library_of, on_host
from kernelwatch.worker.arrays.dtypes import dtype_named, is_exact
from kernelwatch.worker.arrays.trees import (
    branch_of,
    holds_only_numbers,
    is_within,
    named_leaves,
    with_leaves,
)
from kernelwatch.worker.base_class.input_trees import generator_for
from kernelwatch.worker.base_class.operands import Draw, Operands
from kernelwatch.worker.base_class.parameter_values import for_a_parameter, in_the_form_of
from kernelwatch.worker.devices.device import Device
from kernelwatch.worker.seeding import seed_generators

_TORCH_MODULES = "kernelwatch.worker.base_class.torch_modules"


def declare_input(
    operands: Operands,
    name: str,
    draw: Draw,
    dtype: DTypeLike | None,
    in_place: bool,
    gradients: Collection[str] = (),
) -> Any:
    started = time.perf_counter()
    first = [draw(generator_for(name, 0))]  # it is used once, since a user's `draw` may count its calls
    operands.overhead.seconds += time.perf_counter() - started
    if not is_random_key(first[0]) and (holds_only_numbers(first[0]) or not branch_of(first[0])):
        return _add(
            operands, name, lambda rng: first.pop() if first else draw(rng), dtype, in_place, gradients
        )
    leaves, drawn = _arrays_by_name(first[0], name), operands.trees.drawn
    names = set(leaves)

    def draw_leaves(generation: int) -> dict[str, Any]:
        later = _arrays_by_name(draw(generator_for(name, generation)), name)
        if later.keys() != names:
            raise ValueError(f"only some draws of {name} have {min(later.keys() ^ names)}")
        return later

    drawn.update(leaves)
    try:
        draws: dict[str, Draw] = {leaf: _looking_up(leaf, drawn) for leaf in leaves}
        return _add_tree(operands, name, first.pop(), draws, dtype, in_place, gradients, draw_leaves)
    finally:
        drawn.clear()


def declare_module(
    operands: Operands,
    device: Device,
    name: str,
    build: Callable[[], Any],
    dtype: DTypeLike | None,
    in_place: bool,
    gradients: Collection[str],
) -> Any:
    torch = sys.modules.get("torch")
    if not callable(build) or (torch and isinstance(build, torch.nn.Module)):
        raise TypeError(f"pass a function that builds {name}, such as `lambda: Net()`")
    seed_generators()
    built, torch = build(), sys.modules.get("torch")
    if torch and isinstance(built, torch.nn.Module | torch.optim.Optimizer):
        if device.xp is not torch:
            raise TypeError(f'{name} is one of PyTorch\'s, so the class needs arrays = "torch"')
        return import_module(_TORCH_MODULES).declare(operands, device, name, built, build, dtype, in_place)
    draws = {leaf: _draw_for(leaf, on_host(each)) for leaf, each in _arrays_by_name(built, name).items()}
    if not branch_of(built):
        raise TypeError(
            f"{name} is a {type(built).__name__}; build a PyTorch module, or a tree of parameters"
        )
    operands.trees.parameters.update(draws)
    return _add_tree(operands, name, built, draws, dtype, in_place and device.arrays.has_outputs, gradients)


def finish_modules(benchmark: Any, method: str, params: Sequence[Any]) -> None:
    if benchmark.device.xp is sys.modules.get("torch"):
        import_module(_TORCH_MODULES).finish(benchmark, method, params)


def _arrays_by_name(tree: Any, name: str) -> dict[str, Any]:
    """The leaves that become inputs. Any other, such as a Python number or a function, stays as it is."""
    leaves = [(leaf, each) for leaf, each in named_leaves(tree, name) if _is_input(each)]
    if len(by_name := dict(leaves)) < len(leaves):
        raise ValueError(f"two leaves of {name} have the same name")
    return by_name


def _is_input(leaf: object) -> bool:
    return (is_array(leaf) and not isinstance(leaf, type | np.dtype)) or (
        isinstance(leaf, list) and holds_only_numbers(leaf)
    )


def _looking_up(name: str, drawn: Mapping[str, Any]) -> Draw:
    return lambda _: drawn[name]


def _draw_for(name: str, built: Any) -> Draw:
    if is_exact(built.dtype):
        return lambda _: built
    # Libraries differ in whether a weight's first axis or its last counts the outputs.
    outputs = max(built.shape[0], built.shape[-1]) if built.ndim else 1
    return in_the_form_of(for_a_parameter(name, built.shape, outputs), built)


def _add_tree(
    operands: Operands,
    name: str,
    tree: Any,
    draws: Mapping[str, Draw],
    dtype: DTypeLike | None,
    in_place: bool,
    gradients: Collection[str],
    draw_leaves: Callable[[int], Mapping[str, Any]] | None = None,
) -> Any:
    if name in operands.declared_inputs or name in operands.results:
        raise ValueError(f"two arrays are called {name!r}")
    leaves = _arrays_by_name(tree, name)
    jax = sys.modules.get("jax")
    key_types = {
        leaf: jax.random.key_impl(each) for leaf, each in leaves.items() if jax and is_random_key(each)
    }
    form = with_leaves(tree, name, lambda leaf, each: _Input() if leaf in draws else each)

    def typed(leaf: str, array: Array) -> Array:
        return jax.random.wrap_key_data(array, impl=key_types[leaf]) if jax and leaf in key_types else array

    def build(arrays: Mapping[str, Array]) -> Any:
        return with_leaves(
            form, name, lambda leaf, each: typed(leaf, arrays[leaf]) if leaf in draws else each
        )

    operands.trees.add(name, build, draw_leaves)
    operands.trees.leaves.update(draws)
    operands.trees.constants.update(leaf for leaf, _ in named_leaves(tree, name) if leaf not in draws)
    for leaf, draw in draws.items():
        # In a tree, `dtype` is that of the floats, unless it is an integer's.
        keeps_its_type = dtype is not None and is_exact(on_host(leaves[leaf]).dtype) > is_exact(
            dtype_named(dtype)
        )
        array = _add(operands, leaf, draw, None if keeps_its_type else dtype, in_place, gradients)
        operands.declared_inputs[leaf] = typed(leaf, array)
    return with_leaves(
        form, name, lambda leaf, each: operands.declared_inputs[leaf] if leaf in draws else each
    )


class _Input:
    """Stands for an array in the form of a tree, which would otherwise keep the first draw in memory."""


def _add(
    operands: Operands,
    name: str,
    draw: Draw,
    dtype: DTypeLike | None,
    in_place: bool,
    gradients: Collection[str],
) -> Array:
    array = operands.add_input(name, draw, dtype, in_place)
    is_float = not is_exact(operands.host_inputs[name].dtype)
    if is_float and library_of(array) == "torch" and any(is_within(name, each) for each in gradients):
        # As a parameter, it can also take the place of a module's weight.
        operands.declared_inputs[name] = sys.modules["torch"].nn.Parameter(array)
    return operands.declared_inputs[name]
