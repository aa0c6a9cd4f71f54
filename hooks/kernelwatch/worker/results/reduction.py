"""Reducing any value to its parts: what a caller can see of it, whatever its representation."""

import datetime
import re
import signal
import sys
import time
from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Set, ValuesView
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cached_property
from inspect import isdatadescriptor, isroutine
from itertools import chain, islice
from math import prod
from numbers import Number
from pathlib import PurePath
from types import MemberDescriptorType, ModuleType, SimpleNamespace
from typing import Any

from kernelwatch.model.results import OPAQUE, ValuePart, ValueParts, sample_of
from kernelwatch.worker.results.library_values import library_parts

_MOST_ELEMENTS = 2**20  # of one array; a larger one is sampled
_MOST_PYTHON_ELEMENTS = 2**18  # of a list, a set or a dict, which are slower to read
_FEWEST_ELEMENTS = 2**10  # of each array, once the budget is spent
_MOST_ITEMS = 512  # of a container whose items are parts of their own
_LONGEST_TEXT = 2**18
_LARGEST_DECIMAL = 10**600  # Python may refuse to print a larger integer
_DEEPEST, _DEEPEST_OBJECT = 12, 2
_SECONDS_A_READ, _SECONDS_OF_READS = 0.15, 0.5  # for properties and conversions, which may compute
_SCALAR_TYPES = {bool, int, float, complex}
_TEXT_TYPES = (PurePath, datetime.date, datetime.time, datetime.timedelta, Decimal)
_CONVERSIONS = ("__array__", "toarray", "to_numpy", "to_array", "tolist", "to_list")
_LAZY_METHODS = ("__dask_graph__", "collect")
# Names of what describes the run, the build or the storage, and not the result.
_INCIDENTAL = re.compile(r"^_|(^|_)(version|revision|elapsed|timings?)(_|$)|^(commit|(git|build)_\w+)$", re.I)
_INCIDENTAL_NUMBER = re.compile(
    r"(^|_)((run|wall|cpu|m)?time|timestamp|duration|seconds|secs|ms|took|[pu]?id|address|ptr)$", re.I
)
_INCIDENTAL_ATTRIBUTE = re.compile(r"nbytes|strides|capacity|cache.*|scratch.*|work(space)?|tmp.*")


class _TooSlow(BaseException):
    """Not an Exception, which the code that it interrupts might catch."""


class Reducer:
    """Reduces values within one budget of parts, elements and time. It must run in the main thread."""

    def __init__(self, parts: int = 5000, elements: int = 2**21, shows_storage: bool = False) -> None:
        """With `shows_storage`, private attributes count too. That tells whether an object changed."""
        self._shows_storage = shows_storage
        self._parts_left, self._elements_left, self._seconds_left = parts, elements, _SECONDS_OF_READS
        self._parts: ValueParts = {}
        self._ancestors: list[object] = []
        self._object_depth, self._may_run_code = 0, True
        self.needs_code = False  # whether the last value has parts that only its own code can give

    @property
    def is_spent(self) -> bool:
        return self._parts_left <= 0 or self._elements_left <= 0

    def reduce(self, value: object, may_run_code: bool = True) -> ValueParts:
        """Never raises: a part that cannot be read is opaque. A property may change its object when read."""
        self._parts, self._may_run_code, self.needs_code = {}, may_run_code, False
        self._add("", value)
        return self._parts

    def _add(self, path: str, value: object) -> None:
        if isinstance(value, ValuePart):
            self._parts[path] = value
            self._elements_left -= prod(value.shape) if not value.sample else sum(map(len, value.sample))
            return
        self._parts_left -= 1
        if len(self._ancestors) > _DEEPEST or any(value is each for each in self._ancestors):
            return
        self._ancestors.append(value)
        depth = self._object_depth
        try:
            for step, content in self._contents(value):
                if step and self._parts_left <= 0:
                    self._parts[f"{path}..."] = OPAQUE
                    break
                self._add(path + step, content)
        except (Exception, _TooSlow):
            self._parts.setdefault(path, OPAQUE)
        finally:
            self._ancestors.pop()
            self._object_depth = depth

    def _contents(self, value: Any) -> Iterable[tuple[str, object]]:
        """The value's own part under the empty step, and what it holds under further steps."""
        most = max(_FEWEST_ELEMENTS, min(_MOST_ELEMENTS, self._elements_left))
        if value is None:
            return [("", ValuePart("none"))]
        if isinstance(value, Enum) and not isinstance(value, int | str):
            return [("", value.name)]
        if (contents := library_parts(value, most)) is not None:
            return contents
        if isinstance(value, (str, bytes, bytearray, *_TEXT_TYPES)):
            return [("", ValuePart("texts", (), (_text_of(value),)))]
        if isinstance(value, Number):
            return [("", _numbers_part([value], ()))]
        if isinstance(value, list | tuple | range | deque | array):
            return self._of_sequence(list(value) if isinstance(value, deque) else value, most)
        if isinstance(value, memoryview):
            return [("", value.tolist() if value.nbytes <= _MOST_ELEMENTS else OPAQUE)]
        if isinstance(value, dict):
            return self._of_mapping(value)
        if isinstance(value, set | frozenset) or (
            isinstance(value, Mapping | Set | Sequence | ValuesView) and not self._shows_storage
        ):
            return self._of_collection(value)
        return self._of_object(value)

    def _of_collection(self, value: Collection[Any]) -> Iterable[tuple[str, object]]:
        read = self._read if type(value).__module__ != "builtins" else lambda function: function()
        if (length := read(lambda: len(value))) > _MOST_PYTHON_ELEMENTS:
            return [("", ValuePart("object")), (".__len__()", length)]
        if isinstance(value, Mapping):
            return self._of_mapping(read(lambda: dict(value.items())))
        items = read(lambda: list(value))
        return [("", _sorted(items) if isinstance(value, Set) else items)]

    def _of_sequence(self, items: Sequence[Any], most: int) -> Iterable[tuple[str, object]]:
        if part := _as_array(items, min(most, _MOST_PYTHON_ELEMENTS)):
            return [("", part)]
        names = getattr(items, "_fields", None)
        positions = chain(*sample_of((len(items),), _MOST_ITEMS) or [range(len(items))])
        contents = [(f"[{at}]", items[at]) for at in positions if not names or _counts(names[at], items[at])]
        return [("", ValuePart("items", (len(items),))), *contents]

    def _of_mapping(self, mapping: Mapping[Any, Any]) -> Iterable[tuple[str, object]]:
        if len(mapping) > _MOST_PYTHON_ELEMENTS:
            return [("", ValuePart("object")), (".__len__()", len(mapping))]
        keys = _sorted(mapping)
        if len(keys) > _MOST_ITEMS or not all(isinstance(key, str) for key in keys):
            return [
                ("", ValuePart("mapping")),
                (".keys()", keys),
                (".values()", [mapping[key] for key in keys]),
            ]
        keys = [key for key in keys if _counts(key, mapping[key])]
        return [
            ("", ValuePart("mapping")),
            (".keys()", keys),
            *((f"[{str(key)!r}]", mapping[key]) for key in keys),
        ]

    def _of_object(self, value: Any) -> Iterable[tuple[str, object]]:
        kind = type(value)
        is_standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names
        is_lazy = hasattr(kind, "__next__") or any(hasattr(kind, name) for name in _LAZY_METHODS)
        is_code = isinstance(value, type | ModuleType) or isroutine(value)
        if (is_standard and kind is not SimpleNamespace) or is_lazy or is_code:
            yield "", OPAQUE
            return
        if self._shows_storage:
            yield "", [*getattr(value, "__dict__", {}).values(), *_slots_of(value)]
            return
        self._object_depth += 1
        conversion = next((name for name in _CONVERSIONS if hasattr(kind, name)), None)
        if conversion and prod(self._read(lambda: getattr(value, "shape", ()))) <= 16 * _MOST_ELEMENTS:
            yield "", self._read(getattr(value, conversion))
            return
        stored = getattr(value, "__dict__", {})
        computed = {
            name
            for owner in kind.__mro__
            for name, member in vars(owner).items()
            if name[0] != "_" and (isdatadescriptor(member) or isinstance(member, cached_property))
        }
        has_items = hasattr(kind, "__len__") and hasattr(kind, "__iter__")
        names = sorted(
            name
            for name in {*stored, *computed}
            if name[0] != "_" and not _INCIDENTAL_ATTRIBUTE.fullmatch(name)
        )
        yield "", ValuePart("object") if (names or has_items) and not conversion else OPAQUE
        if conversion:
            return
        for name in names:
            member: object = OPAQUE
            if name not in computed:
                member = stored[name]
            elif self._object_depth <= _DEEPEST_OBJECT:  # a property such as `T` gives a new object each time
                with suppress(Exception, _TooSlow):
                    member = self._read(lambda name=name: getattr(value, name))  # type: ignore[misc]
            if _counts(name, member) and not isroutine(member):
                yield f".{name}", member
        if has_items and not names:
            yield "[:]", self._read(lambda: list(islice(value, _MOST_PYTHON_ELEMENTS)))

    def _read(self, function: Callable[[], Any]) -> Any:
        """Runs the value's own code, and interrupts it if it turns out to compute."""
        self.needs_code = True
        if not self._may_run_code or self._seconds_left <= 0:
            raise _TooSlow

        def interrupt(*_: object) -> None:
            raise _TooSlow

        started, handler = time.monotonic(), signal.signal(signal.SIGALRM, interrupt)
        try:
            signal.setitimer(signal.ITIMER_REAL, _SECONDS_A_READ)
            return function()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)
            self._seconds_left -= time.monotonic() - started


def _counts(name: str, value: object) -> bool:
    """Whether a named member is part of the result. A duration, once rounded, may repeat on one side."""
    return not _INCIDENTAL.search(name) and not (
        isinstance(value, int | float) and _INCIDENTAL_NUMBER.search(name)
    )


def _slots_of(value: object) -> list[object]:
    members = (member for owner in type(value).__mro__ for member in vars(owner).values())
    return [getattr(value, each.__name__, None) for each in members if isinstance(each, MemberDescriptorType)]


def _text_of(value: object) -> str:
    if isinstance(value, str | bytes | bytearray) and len(value) > _LONGEST_TEXT:
        return _text_of(value[: _LONGEST_TEXT // 2]) + _text_of(value[-_LONGEST_TEXT // 2 :])
    if isinstance(value, bytes | bytearray):
        return value.decode("latin-1")
    if isinstance(value, Decimal):
        return str(value.normalize())
    return str.__str__(value) if isinstance(value, str) else str(value)


def _as_array(items: Sequence[Any], most: int) -> ValuePart | None:
    """A list of numbers or of texts, or of equally long lists of them, as an array would give it."""
    shape = [len(items)]
    while items and type(items[0]) in (list, tuple):
        width = len(items[0])
        if len(items) * width > 4 * _MOST_ELEMENTS or len(shape) > _DEEPEST:
            return None
        if not set(map(type, items)) <= {list, tuple} or set(map(len, items)) != {width}:
            return None
        items = list(chain.from_iterable(items))
        shape.append(width)
    if sample := sample_of(tuple(shape), most):
        items = [*chain.from_iterable(items[each.start : each.stop : each.step] for each in sample)]
    kinds = set(map(type, items))
    if kinds and all(issubclass(kind, str) for kind in kinds):
        if sum(map(len, items)) > 16 * _LONGEST_TEXT:
            return None
        return ValuePart("texts", tuple(shape), tuple(map(str.__str__, items)), sample=sample)
    if Decimal not in kinds and all(issubclass(kind, Number) for kind in kinds):
        with suppress(TypeError, OverflowError):
            return _numbers_part(items, tuple(shape))._replace(sample=sample)
    return None


def _numbers_part(numbers: Sequence[Any], shape: tuple[int, ...]) -> ValuePart:
    kinds = set(map(type, numbers))
    if all(hasattr(kind, "__index__") for kind in kinds):
        try:
            return ValuePart("numbers", shape, array("q", numbers).tobytes(), "int64")
        except OverflowError:
            return ValuePart(
                "texts",
                shape,
                tuple(str(each) if abs(each) < _LARGEST_DECIMAL else hex(each) for each in numbers),
            )
    epsilon = sys.float_info.epsilon
    if numpy := sys.modules.get("numpy"):
        inexact = (kind for kind in kinds - _SCALAR_TYPES if issubclass(kind, numpy.inexact))
        epsilon = max([epsilon, *(float(numpy.finfo(kind).eps) for kind in inexact)])
    if any("complex" in kind.__name__ for kind in kinds):
        halves = chain.from_iterable((each.real, each.imag) for each in numbers)
        return ValuePart("numbers", shape, array("d", halves).tobytes(), "complex128", epsilon)
    return ValuePart("numbers", shape, array("d", numbers).tobytes(), "float64", epsilon)


def _sorted(keys: Collection[Any]) -> list[Any]:
    """The keys in an order that depends on neither their hashes nor the order of their insertion."""
    return sorted(keys, key=None if set(map(type, keys)) in ({int}, {str}) else _rank)


def _rank(key: Any) -> tuple[int, Any]:
    if isinstance(key, Number):
        return 0, key
    if isinstance(key, tuple):
        return 1, [*map(_rank, key)]
    if isinstance(key, frozenset):
        return 2, sorted(map(_rank, key))
    if key is None or isinstance(key, (str, bytes, Enum, *_TEXT_TYPES)):
        return 3, str(key)
    raise TypeError("it has no order")
