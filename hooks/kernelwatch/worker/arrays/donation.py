"""Arrays that a call donates to JAX, which deletes them. They get new memory before the next call."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np

from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.any_array import without_key_type
from kernelwatch.worker.arrays.trees import branch_of, holds_only_numbers

_MOST_HOPS = 3  # as from a lambda, to an object that it names, to that object's model


class Donatable:
    """Some of JAX's arrays, each with a copy of its values on the host."""

    def __init__(self, arrays: Iterable[Array] = ()) -> None:
        self._saved = [(array, np.array(array)) for array in arrays]
        self._attributes: dict[str, Any] = {}
        self._watched: list[tuple[str, Any, list[Array]]] = []
        self.has_donated = False

    @property
    def host_bytes(self) -> int:
        return sum(host.nbytes for _, host in self._saved)

    def watch(self, attributes: dict[str, Any], arrays_in: Callable[[Any], list[Array]]) -> None:
        """Renewing then also undoes `self.state = step(self.state)`, given the attributes of `self`."""
        self._attributes = attributes
        self._watched = [
            (name, each, arrays) for name, each in attributes.items() if (arrays := arrays_in(each))
        ]

    def renew(self, others: Iterable[tuple[Array, Host]] = ()) -> None:
        """Renews the deleted arrays, and those among `others`, which come with their values."""
        for name, value, arrays in self._watched:
            if any(array.is_deleted() for array in arrays):
                self._attributes[name] = value
        for array, host in (*self._saved, *others):
            if array.is_deleted():
                _renew(array, host)
                self.has_donated = True


def jax_arrays_reached_from(values: Iterable[object]) -> list[Array]:
    """The live arrays in the values, or in their attributes, closures and globals."""
    if not (jax := sys.modules.get("jax")):
        return []
    seen: dict[int, object] = {}
    arrays, pending = {}, list(values)
    for _ in range(_MOST_HOPS + 1):
        holders = []
        while pending:
            if id(value := pending.pop()) in seen or holds_only_numbers(value):
                continue
            seen[id(value)] = value
            if isinstance(value, jax.Array):
                if not isinstance(value, jax.core.Tracer) and not value.is_deleted():
                    array = without_key_type(value)
                    arrays[id(array)] = array
            elif branch := None if isinstance(value, partial) else branch_of(value):
                pending += branch.children
            else:
                holders.append(value)
        pending = [each for holder in holders for each in _held_by(holder)]
    return list(arrays.values())


def _held_by(value: Any) -> Iterator[object]:
    if isinstance(value, partial):
        yield from (value.func, value.args, value.keywords)
    elif inspect.ismethod(value):
        yield from (value.__self__, value.__func__)
    elif inspect.isfunction(value):
        yield value.__defaults__
        with suppress(ValueError):  # a variable that is not set yet
            variables = inspect.getclosurevars(value)
            yield from (*variables.globals.values(), *variables.nonlocals.values())
    elif not isinstance(value, type | ModuleType):
        yield from getattr(value, "__dict__", {}).values()


def _renew(array: Array, host: Host) -> None:
    """Revives the array object itself, so that whatever holds it, a closure too, can use it again."""
    jax = sys.modules["jax"]
    # The first may share the host's memory, which cannot be donated. Any other sharding would recompile.
    placed = jax.device_put(host, array.sharding if array.committed else None)
    fresh = jax.device_put(placed, may_alias=False).block_until_ready()
    fresh.aval = array.aval  # it may have a weak type
    array._replace_with(fresh)
