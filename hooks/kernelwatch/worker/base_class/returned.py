"""The outputs that a timing method returns, in place of writing them into declared arrays."""

from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping, Sequence
from numbers import Number
from typing import Any

from kernelwatch.model.errors import WrongResultError
from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.any_array import (
    computed,
    finished,
    is_array,
    is_computed,
    is_deferred,
    on_host,
)
from kernelwatch.worker.checks.deviation import WORST_ERROR

Call = Callable[[], object]

_PLAIN_READING = (dict.items, OrderedDict.items, tuple.__iter__, list.__iter__)


class Returned:
    def __init__(self, value: Any = None) -> None:
        self.value = value  # what the latest call returned
        self.names: Sequence[str] = ()  # the reference's names for outputs that are returned by position
        self.converted: set[str] = set()  # the names of lazy result classes, whose reading is timed too

    def keeping(self, call: Call) -> Call:
        """Wraps `call` to keep, force and await its result. It frees the last first, to reuse its memory."""

        def keep_and_wait() -> None:
            self.value = None
            self.value = call()
            self._compute()
            finished(self.value)

        return keep_and_wait

    def keeping_quickly(self, call: Call) -> Call:
        """Like `keeping`, but with only the steps that the latest result needed."""

        def keep() -> None:
            self.value = None
            self.value = call()

        def keep_and_wait() -> None:
            self.value = None
            self.value = finished(call())

        if self.converted:
            return self.keeping(call)
        return keep_and_wait if is_deferred(self.value) else keep if self.parts else call

    def _compute(self) -> None:
        """An array or a container may do its work only when it is read, so reading it counts as the call."""
        parts = self.parts
        if lazy := self._lazy_classes(parts.values()):
            self.converted |= lazy
            self.value = {key: computed(each) for key, each in parts.items()}

    def _lazy_classes(self, parts: Collection[Array]) -> set[str]:
        classes, kind = {type(each).__name__ for each in parts if not is_computed(each)}, type(self.value)
        if isinstance(self.value, Mapping | tuple | list) and parts:
            reading = getattr(kind, "items", kind.__iter__)
            classes |= set() if reading in _PLAIN_READING else {kind.__name__}
        return classes

    def read(self, name: str) -> Host:
        if lazy := self._lazy_classes([part := self[name]]):
            reason = (
                f"{name} comes in a {min(lazy)} that the timed call did not read; return an array of numbers"
            )
            raise WrongResultError(reason, WORST_ERROR)
        return on_host(part)

    @property
    def parts(self) -> dict[str, Array]:
        """The returned arrays and numbers, keyed by name, or else by position."""
        value = self.value
        if not isinstance(value, Mapping):
            value = dict(enumerate(value if isinstance(value, tuple | list) else [value]))
        return {str(key): each for key, each in value.items() if is_array(each) or isinstance(each, Number)}

    @property
    def is_named(self) -> bool:
        return not all(map(str.isdecimal, self.parts))

    def name_by_position(self) -> list[str]:
        """Names the outputs where no reference does: by their keys, or else `y`, or `y0`, `y1` and so on."""
        parts = self.parts
        self.names = list(parts) if self.is_named else [f"y{key}" if len(parts) > 1 else "y" for key in parts]
        return list(self.names)

    def those_of(self, names: Sequence[str]) -> list[str]:
        return (
            [name for name in names if name in self.parts]
            if self.is_named
            else list(names[: len(self.parts)])
        )

    def __getitem__(self, name: str) -> Array:
        return self.parts[self._key_of(name)]

    def put_back(self, name: str, values: Host) -> None:
        self.value = self.parts | {self._key_of(name): values}

    def _key_of(self, name: str) -> str:
        keys = list(self.parts)
        if name in keys:
            return name
        if not self.is_named and name in self.names and len(keys) == len(self.names):
            return keys[self.names.index(name)]
        returned = ", ".join(keys) if self.is_named else f"{len(keys)} arrays" if keys else "no array"
        raise ValueError(
            f"the reference gives {name}, which is no declared output, and the method returns {returned}"
        )
