"""What one call returned, taken apart into leaves, and the ways in which a reference may name those."""

from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.any_array import (
    is_array,
)
from kernelwatch.worker.arrays.trees import branch_of, root_of, step_to

if TYPE_CHECKING:
    from kernelwatch.worker.base_class.input_trees import Holder

_PLAIN_READING = (dict.items, OrderedDict.items, tuple.__iter__, list.__iter__)


class _Place(NamedTuple):
    """Where a leaf is. A named tuple's field has two spellings: by name, and by position."""

    top: str  # the key or the position in the returned value
    below: tuple[str, str]  # the path from there
    whole: tuple[str, str]  # the path from the returned value


class CallResult:
    """What one call gave, taken apart."""

    def __init__(self, value: Any, holders: Sequence["Holder"]) -> None:
        self.value, self._holders = value, holders
        self.parts: dict[str, Array] = {}
        self.places: dict[str, _Place] = {}
        self.opaque: list[str] = []  # objects that hold arrays, and cannot be taken apart
        self.lazy_containers: set[str] = set()
        self.replaced: dict[str, Host] = {}
        self._matches: dict[tuple[str, ...], dict[str, str]] = {}
        self._take_apart(value, None)

    @cached_property
    def state(self) -> dict[str, Array]:
        return {name: each for holder in self._holders for name, each in holder.outputs().items()}

    def _take_apart(self, value: Any, place: _Place | None) -> None:
        if branch := branch_of(value):
            count, is_sequence = len(self.parts), isinstance(value, tuple | list)
            for position, (key, child) in enumerate(zip(branch.keys, branch.children, strict=True)):
                named, placed = step_to(key), step_to(position if is_sequence else key)
                if place:
                    below, whole = ((one + named, other + placed) for one, other in place[1:])
                    self._take_apart(child, _Place(place.top, below, whole))
                else:
                    top = str(position if is_sequence else key)
                    self._take_apart(child, _Place(top, ("", ""), (named, placed)))
            if len(self.parts) > count and _is_read_its_own_way(value):
                self.lazy_containers.add(type(value).__name__)
        elif is_array(value) or isinstance(value, Number):
            place = place or _Place("0", ("", ""), ("", ""))
            if (key := place.top + place.below[0]) in self.parts:
                raise ValueError(f"two of the returned arrays are called {key}")
            self.parts[key], self.places[key] = value, place
        elif place and _hides_arrays(value):
            self.opaque.append(f"the {type(value).__name__} at {place.whole[0].lstrip('.')}")

    @property
    def is_named(self) -> bool:
        return not all(map(str.isdecimal, self.tops))

    @property
    def tops(self) -> list[str]:
        return list(dict.fromkeys(place.top for place in self.places.values()))

    def matched(self, names: Sequence[str]) -> dict[str, str]:
        """Each part's key by its name, in the first way of naming them that gives the most of `names`."""
        matches, asked = self._matches, tuple(names)
        if asked not in matches:
            names = [name for name in names if name not in self.state]
            matches[asked] = max(
                self._namings(names),
                key=lambda naming: sum(name in naming or list_length(name, naming) > 0 for name in names),
            )
        return matches[asked]

    def _namings(self, names: Sequence[str]) -> Iterator[dict[str, str]]:
        places, tops = self.places.items(), self.tops
        roots = list(dict.fromkeys(map(root_of, names)))
        if not self.is_named:
            by_field = {at.whole[0][1:]: key for key, at in places if at.whole[0].startswith(".")}
            if by_field.keys() >= set(names):
                yield by_field
            if len(tops) == len(roots):
                root_at = dict(zip(tops, roots, strict=True))
                yield {root_at[at.top] + below: key for key, at in places for below in at.below}
            if len(unnested := [key for key, at in places if key == at.top]) == len(names):
                yield dict(zip(names, unnested, strict=True))
        yield {at.top + below: key for key, at in places for below in at.below}
        if len(roots) == 1:  # all that is returned is one tree
            yield {roots[0] + whole: key for key, at in places for whole in at.whole}


def list_length(name: str, naming: Collection[str]) -> int:
    """The length of the list of that name, or 0."""
    start = f"{name}["
    return len({each[len(start) :].partition("]")[0] for each in naming if each.startswith(start)})


def _is_read_its_own_way(container: Any) -> bool:
    kind = type(container)
    return (
        issubclass(kind, Mapping | tuple | list)
        and getattr(kind, "items", kind.__iter__) not in _PLAIN_READING
    )


def _hides_arrays(value: object) -> bool:
    if isinstance(value, Iterator | set | frozenset):
        return True
    attributes = {} if isinstance(value, type) else getattr(value, "__dict__", {})
    return hasattr(value, "state_dict") or any(map(is_array, attributes.values()))
