"""Nested values: tuples, lists, dicts, dataclasses, and whatever JAX or PyTorch knows how to take apart.

A leaf is named by its path, as in `state[0].mu.w`. A dict's key is spelled like a field, so a reference's
dict matches a kernel's dataclass. No library is imported for this.
"""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import fields, is_dataclass
from functools import partial
from numbers import Number
from types import SimpleNamespace
from typing import Any, NamedTuple

from kernelwatch.worker.arrays.any_array import is_array, is_computed


class Branch(NamedTuple):
    """One level of a tree."""

    keys: Sequence[Any]
    children: Sequence[Any]
    rebuild: Callable[[list[Any]], Any]


def branch_of(value: Any) -> Branch | None:
    """None for a leaf."""
    if isinstance(value, Mapping):
        items = dict(value.items())
        return Branch(list(items), list(items.values()), partial(_mapping_like, value))
    if isinstance(value, tuple | list):
        children, names = list(value), getattr(value, "__match_args__", ())
        keys = names if len(names) == len(children) else range(len(children))
        return Branch(keys, children, getattr(value, "_make", type(value)))
    if value is None or is_computed(value) or isinstance(value, type) or hasattr(type(value), "__array__"):
        return None
    if registered := _registered_branch(value):
        return registered
    if is_dataclass(value) and not is_array(value):
        names = [each.name for each in fields(value) if hasattr(value, each.name)]
    elif isinstance(value, SimpleNamespace):
        names = list(vars(value))
    else:
        return None
    return Branch(names, [getattr(value, name) for name in names], partial(_object_like, value, names))


def holds_only_numbers(value: object) -> bool:
    """Whether it is a plain list or tuple of numbers, or of such lists, and so stands for one array."""
    if type(value) not in (list, tuple) or not isinstance(value, Sequence) or not value:
        return False
    if all(isinstance(each, Number) for each in value):
        return True
    return all(map(holds_only_numbers, value)) and len(set(map(len, value))) == 1


def step_to(key: object) -> str:
    return f".{key}" if isinstance(key, str) else f"[{key!r}]"


def named_leaves(
    value: Any, name: str, is_leaf: Callable[[Any], bool] = holds_only_numbers
) -> Iterator[tuple[str, Any]]:
    if is_leaf(value) or not (branch := branch_of(value)):
        yield name, value
        return
    for key, child in zip(branch.keys, branch.children, strict=True):
        yield from named_leaves(child, name + step_to(key), is_leaf)


def with_leaves(value: Any, name: str, replace: Callable[[str, Any], Any]) -> Any:
    """A tree of the same form, whose leaves are `replace(name, leaf)`."""
    if holds_only_numbers(value) or not (branch := branch_of(value)):
        return replace(name, value)
    pairs = zip(branch.keys, branch.children, strict=True)
    return branch.rebuild([with_leaves(child, name + step_to(key), replace) for key, child in pairs])


def root_of(name: str) -> str:
    return re.split(r"[.\[]", name, maxsplit=1)[0]


def is_within(name: str, tree: str) -> bool:
    """Whether the name is that of the tree, or of a part of it."""
    return name == tree or name.startswith((f"{tree}.", f"{tree}["))


def _registered_branch(value: Any) -> Branch | None:
    def is_child(each: object) -> bool:
        return each is not value

    for library in filter(None, map(sys.modules.get, ("jax.tree_util", "torch.utils._pytree"))):
        children, form = library.tree_flatten(value, is_child)
        if len(children) == 1 and children[0] is value:
            continue
        try:
            keys = [_key_in(path[0]) for path, _ in library.tree_flatten_with_path(value, is_child)[0]]
        except ValueError:  # PyTorch's, for a class that was registered without keys
            keys = list(range(len(children)))
        return Branch(keys, children, form.unflatten)
    return None


def _key_in(entry: object) -> Any:
    return next((getattr(entry, name) for name in ("name", "key", "idx") if hasattr(entry, name)), str(entry))


def _mapping_like(mapping: Any, children: list[Any]) -> Any:
    items = dict(zip(mapping, children, strict=True))
    if not isinstance(mapping, dict):
        return type(mapping)(items)
    like = copy(mapping)
    for key, child in items.items():
        like[key] = child
    return like


def _object_like(original: Any, names: Sequence[str], children: list[Any]) -> Any:
    like = copy(original)
    for name, child in zip(names, children, strict=True):
        object.__setattr__(like, name, child)  # it may be frozen
    return like
