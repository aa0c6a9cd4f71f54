"""The caller's arguments. Those that a function changes, as a sort in place does, are restored each call."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from kernelwatch.worker.arrays.any_array import is_array, library_of, on_host
from kernelwatch.worker.arrays.donation import Donatable, jax_arrays_reached_from
from kernelwatch.worker.arrays.dtypes import same_bits
from kernelwatch.worker.arrays.nested import leaves_of


class Arguments:
    def __init__(
        self, args: Sequence[Any], kwargs: Mapping[str, Any] | None, *functions: Callable[..., Any]
    ) -> None:
        if not isinstance(args, tuple | list):
            raise TypeError(f"args must be a tuple, such as (x,), and not {type(args).__name__}")
        self.args, self.kwargs = tuple(args), dict(kwargs or {})
        leaves = [*leaves_of(self.args, "args"), *leaves_of(self.kwargs, "kwargs")]
        passed = {id(leaf) for _, leaf in leaves}
        shared = _arrays_shared_by(*functions) if len(functions) > 1 else {}
        self._shared = {name: each for name, each in shared.items() if id(each) not in passed}
        leaves += self._shared.items()
        self._leaves = {path: leaf for path, leaf in leaves if _can_change(leaf)}
        self._originals = {path: _copy_of(leaf) for path, leaf in self._leaves.items()}
        self.changed: dict[str, Any] = {}
        self._donatable = Donatable(jax_arrays_reached_from([self.args, self.kwargs, *functions]))

    @property
    def preparations(self) -> tuple[Callable[[], None], ...]:
        self._donatable.renew()
        return (self.restore,) if self.changed or self._donatable.has_donated else ()

    def notice_changes(self) -> None:
        for path, leaf in self._leaves.items():
            now, before = on_host(leaf), on_host(self._originals[path])
            if now.shape != before.shape or not same_bits(now, before):
                self.changed[path] = leaf

    def forget_the_shared(self, *outcomes: dict[str, Any]) -> None:
        """Stops watching the shared arrays: a function that returns its result may use them as scratch."""
        for name in self._shared:
            for each in (self._leaves, self.changed, *outcomes):
                each.pop(name, None)

    def values(self) -> dict[str, Any]:
        return {path: _copy_of(leaf) for path, leaf in self.changed.items()}

    def original(self, path: str) -> Any:
        return self._originals[path]

    def restore(self) -> None:
        self._donatable.renew()
        for path, leaf in self.changed.items():
            if isinstance(leaf, list):
                leaf[:] = self._originals[path]
            elif library_of(leaf) == "pyopencl":
                leaf.set(on_host(self._originals[path]))
            else:
                (leaf.detach() if library_of(leaf) == "torch" else leaf)[...] = self._originals[path]


def _arrays_shared_by(*functions: Callable[..., Any]) -> dict[str, Any]:
    """The arrays that every function names in a closure or a global, or is given by `partial`."""
    first, *others = map(_arrays_of, functions)
    return {
        name: array
        for name, array in first.items()
        if all(id(array) in map(id, other.values()) for other in others)
    }


def _arrays_of(function: Callable[..., Any]) -> dict[str, Any]:
    named: dict[str, Any] = {}
    if isinstance(function, partial):
        named = {**{f"args[{at}] of f": each for at, each in enumerate(function.args)}, **function.keywords}
    elif inspect.isfunction(function):
        with suppress(ValueError):  # a variable that is not set yet
            variables = inspect.getclosurevars(function)
            named = {**variables.globals, **variables.nonlocals}
    return {name: each for name, each in named.items() if is_array(each) and not isinstance(each, ModuleType)}


def _can_change(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray):
        return not leaf.dtype.hasobject
    if library_of(leaf) == "torch":
        return is_array(leaf) and str(leaf.layout) == "torch.strided"
    is_numbers = isinstance(leaf, list) and not np.asarray(leaf).dtype.hasobject
    return is_numbers or (is_array(leaf) and library_of(leaf) in ("cupy", "dpnp", "pyopencl"))


def _copy_of(leaf: Any) -> Any:
    if library_of(leaf) == "torch":
        return leaf.detach().clone()
    return leaf.copy() if hasattr(leaf, "copy") else copy(leaf)
