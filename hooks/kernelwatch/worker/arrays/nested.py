"""The arrays inside arguments and results, in whichever library they are. No library is imported for it."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from numbers import Number
from typing import Any

from kernelwatch.worker.arrays.any_array import (
    computed,
    finished,
    is_array,
    is_computed,
    is_deferred,
)
from kernelwatch.worker.arrays.trees import branch_of


def leaves_of(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """The leaves of a nested value, each with its path, such as `[0]['y']`. A list of numbers is one leaf."""
    if is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from leaves_of(each, f"{path}[{key!r}]")
    elif isinstance(value, tuple) or (isinstance(value, list) and not _holds_numbers(value)):
        for index, each in enumerate(value):
            yield from leaves_of(each, f"{path}[{index}]")
    elif not isinstance(value, list) and (branch := branch_of(value)):  # a class of JAX's or PyTorch's trees
        for key, each in zip(branch.keys, branch.children, strict=True):
            yield from leaves_of(each, f"{path}[{key!r}]")
    else:
        yield path, value


def has_values(leaf: Any) -> bool:
    is_sequence = (
        hasattr(leaf, "__len__") and hasattr(leaf, "__getitem__") and not isinstance(leaf, str | bytes)
    )
    converts = hasattr(leaf, "__array__") or hasattr(leaf, "toarray")
    return not isinstance(leaf, type) and (
        is_array(leaf) or converts or is_sequence or isinstance(leaf, Number)
    )


def is_lazy(result: Any) -> bool:
    """Whether reading the result may run deferred work, which must then be timed with the call."""
    if is_dataclass(result) and not isinstance(result, type):
        return is_lazy(vars(result))
    if type(result) in (dict, OrderedDict, defaultdict):
        return any(map(is_lazy, result.values()))
    if getattr(type(result), "__iter__", None) in (tuple.__iter__, list.__iter__):
        return any(map(is_lazy, result))
    return isinstance(result, Mapping | tuple | list) or _needs_reading(result)


def read_through(result: Any) -> list[Any]:
    return [computed(leaf) if _needs_reading(leaf) else leaf for _, leaf in leaves_of(result)]


def _needs_reading(leaf: Any) -> bool:
    return not is_computed(leaf) and has_values(leaf)


def _holds_numbers(values: list[Any]) -> bool:
    return all(isinstance(each, int | float | complex) for each in values)


def waited_for(result: Any) -> Any:
    for _, leaf in leaves_of(finished(result)):
        if hasattr(leaf, "block_until_ready"):
            leaf.block_until_ready()
    return result


def needs_a_wait(result: Any) -> bool:
    return is_deferred(result) or any(hasattr(leaf, "block_until_ready") for _, leaf in leaves_of(result))
