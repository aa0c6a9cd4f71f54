"""The outputs that a timing method returns, in place of writing them into declared arrays."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from kernelwatch.model.errors import WrongResultError
from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.any_array import (
    computed,
    finished,
    is_array,
    is_computed,
    is_deferred,
    jax_arrays_in,
    on_host,
)
from kernelwatch.worker.arrays.trees import root_of
from kernelwatch.worker.base_class.call_result import CallResult, list_length
from kernelwatch.worker.checks.deviation import WORST_ERROR

if TYPE_CHECKING:
    from kernelwatch.worker.base_class.input_trees import Holder

Call = Callable[[], object]

_MOST_LISTED = 12  # names in a message


class Returned:
    def __init__(self, value: Any = None, holders: Sequence["Holder"] = ()) -> None:
        self.value = value  # what the latest call returned
        self.names: Sequence[str] = ()  # the reference's names for the outputs that are returned
        self.converted: set[str] = set()  # the names of lazy result classes, whose reading is timed too
        self._holders = holders
        self._taken_apart: CallResult | None = None

    def forget(self) -> None:
        self.value = self._taken_apart = None

    def keeping(self, call: Call) -> Call:
        """Wraps `call` to keep, force and await its result. It frees the last first, to reuse its memory."""

        def keep_and_wait() -> None:
            self.value = self._taken_apart = None
            self.value = call()
            self._compute()
            finished(list(self.parts.values()))

        return keep_and_wait

    def keeping_quickly(self, call: Call) -> Call:
        """Like `keeping`, but with only the steps that the latest result needed."""

        def keep() -> None:
            self.value = self._taken_apart = None
            self.value = call()

        def keep_and_wait() -> None:
            self.value = self._taken_apart = None
            self.value = finished(call())

        # JAX does not look into a plain dataclass, and so would not wait for its arrays.
        if self.converted or len(jax_arrays_in([*self.parts.values()])) > len(jax_arrays_in(self.value)):
            return self.keeping(call)
        return keep_and_wait if is_deferred(self.value) else keep if self.parts or self._holders else call

    @property
    def _result(self) -> CallResult:
        if not self._taken_apart or self._taken_apart.value is not self.value:
            self._taken_apart = CallResult(self.value, self._holders)
        return self._taken_apart

    def _compute(self) -> None:
        """An array or a container may do its work only when it is read, so reading it counts as the call."""
        result = self._result
        if lazy := self._lazy_classes(result.parts.values()):
            self.converted |= lazy
            result.parts = {key: computed(each) for key, each in result.parts.items()}
            result.lazy_containers.clear()

    def _lazy_classes(self, parts: Collection[Array]) -> set[str]:
        return {type(each).__name__ for each in parts if not is_computed(each)} | self._result.lazy_containers

    def read(self, name: str) -> Host:
        if lazy := name not in self.state and self._lazy_classes([self[name]]):
            reason = (
                f"{name} comes in a {min(lazy)} that the timed call did not read; return an array of numbers"
            )
            raise WrongResultError(reason, WORST_ERROR)
        return on_host(self[name])

    @property
    def parts(self) -> dict[str, Array]:
        """The returned arrays and numbers by their paths, which start with a key or else a position."""
        return self._result.parts

    @property
    def state(self) -> dict[str, Array]:
        """What the call may have changed in modules and optimisers. These are outputs too."""
        return self._result.state

    @property
    def is_named(self) -> bool:
        return self._result.is_named

    @property
    def opaque(self) -> list[str]:
        """The returned objects that hold arrays and are no trees, in words."""
        return self._result.opaque

    def name_by_position(self, declared: Collection[str] = ()) -> list[str]:
        """Names the outputs where no reference does: by their keys, or else `y`, or `y0`, `y1` and so on."""
        self.names = list(self._default_names().values())
        if not self.is_named and not set(declared).isdisjoint(
            self.names
        ):  # or it would hide the returned one
            self.names = [f"returned_{name}" for name in self.names]
        return list(self.names)

    def _default_names(self) -> dict[str, str]:
        if self.is_named:
            return {key: key for key in self.parts}
        are_several = len(self._result.tops) > 1
        return {key: f"y{key if are_several else at.below[0]}" for key, at in self._result.places.items()}

    def those_of(self, names: Sequence[str]) -> list[str]:
        """The names that stand for something returned. By position, those are the first."""
        if self.is_named:
            return list(filter(self._result.matched(names).__contains__, names))
        roots = list(dict.fromkeys(map(root_of, names)))[: len(self._result.tops)]
        is_flat = len(self._result.tops) == len(self.parts)
        return list(names[: len(roots)]) if is_flat else [name for name in names if root_of(name) in roots]

    def lists_among(self, names: Sequence[str]) -> dict[str, int]:
        """The names that stand for a returned list or tuple and not for one array, with their lengths."""
        matched = self._result.matched(names)
        return {
            name: length for name in names if name not in matched and (length := list_length(name, matched))
        }

    def unchecked(self, declared: Collection[Array]) -> list[str]:
        """What is returned in a container, and is neither one of `names` nor a declared array."""
        matched, known = self._result.matched(self.names), set(map(id, declared))
        keys, is_named = {matched.get(name) for name in self.names}, self.is_named
        spelled = {key: name for name, key in reversed(matched.items())} if self.names else {}
        left = [
            spelled.get(key, name)
            for key, name in self._default_names().items()
            if key not in keys
            and id(part := self.parts[key]) not in known
            and (is_named or (part is not self.value and (is_array(part) or not key.isdecimal())))
        ]
        return [f"y{name}" if not is_named and name[0].isdecimal() else name for name in left] + self.opaque

    def __getitem__(self, name: str) -> Array:
        if name in (result := self._result).replaced:
            return result.replaced[name]
        return result.state[name] if name in result.state else result.parts[self._key_of(name)]

    def put_back(self, name: str, values: Host) -> None:
        if name in self.state:
            self._result.replaced[name] = values
        else:
            self.parts[self._key_of(name)] = values

    def _key_of(self, name: str) -> str:
        if name in (matched := self._result.matched(self.names)) and name in self.names:
            return matched[name]
        if name in self.parts:
            return name
        keys = list(self.parts)
        if self.is_named or not all(map(str.isdecimal, keys)):
            names = list({key: each for each, key in reversed(matched.items())}.values())[::-1]
            returned = ", ".join(names[:_MOST_LISTED]) + (" and more" if len(names) > _MOST_LISTED else "")
        else:
            returned = f"{len(keys)} arrays" if keys else "no array"
        raise ValueError(
            f"the reference gives {name}, which is no declared output, and the method returns {returned}"
        )
