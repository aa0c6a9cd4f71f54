"""The places from which a timed call takes its arrays. A probe puts other arrays there."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from operator import setitem
from types import FunctionType
from typing import Any, NamedTuple

from kernelwatch.model.existing_suites import Locator
from kernelwatch.worker.sources.timed_calls.call import TimedCall, bound_name

_ARRAY_CLASSES = {"numpy": "ndarray", "torch": "Tensor", "cupy": "ndarray", "jax": "Array"}
_MOST_ITEMS = 8  # of a list or a dict of arrays
_Setter = Callable[[Any], None]


class Slot(NamedTuple):
    array: Any
    library: str
    setters: list[_Setter]  # several, if the array is passed twice


def array_slots(call: TimedCall, locator: Locator | None) -> dict[str, Slot]:
    """Those of the arguments, and of the variables of a closure that the test has made."""
    slots: dict[int, tuple[str, Slot]] = {}
    for name, value, setter in _places_in(call, locator):
        for step, item, put in _items_of(value, setter):
            if library := _library_of(item):
                slots.setdefault(id(item), (name + step, Slot(item, library, [])))[1].setters.append(put)
    return dict(slots.values())


def _places_in(call: TimedCall, locator: Locator | None) -> Iterator[tuple[str, Any, _Setter]]:
    if type(function := call.function) is partial:
        bound = dict(enumerate(function.args)) | function.keywords

        def bind(key: int | str, value: Any) -> None:
            bound[key] = value
            named = {name: each for name, each in bound.items() if isinstance(name, str)}
            call.function = partial(function.func, *(bound[at] for at in range(len(function.args))), **named)

        yield from ((bound_name(key), value, partial(bind, key)) for key, value in list(bound.items()))
    call.args, call.kwargs = args, kwargs = list(call.args), dict(call.kwargs)
    for position, name in enumerate(call.positional_names()):
        yield name, args[position], partial(setitem, args, position)
    for name, value in kwargs.items():
        yield name, value, partial(setitem, kwargs, name)
    if type(function) is FunctionType and locator and function.__code__.co_filename.endswith(locator.file):
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it is not set yet
                yield name, cell.cell_contents, partial(setattr, cell, "cell_contents")


def _items_of(value: Any, setter: _Setter) -> Iterator[tuple[str, Any, _Setter]]:
    if type(value) not in (tuple, list, dict):
        yield "", value, setter
    elif len(value) <= _MOST_ITEMS:
        items = dict(value) if type(value) is dict else dict(enumerate(value))

        def put(key: Any, item: Any) -> None:
            items[key] = item
            setter(dict(items) if type(value) is dict else type(value)(items.values()))

        yield from ((f"[{key!r}]", item, partial(put, key)) for key, item in list(items.items()))


def _library_of(value: Any) -> str | None:
    """None unless it is a plain, dense array of numbers. A subclass may hold more than its elements."""
    for library, name in _ARRAY_CLASSES.items():
        kind = getattr(sys.modules.get(library), name, None)
        if kind and (isinstance(value, kind) if library == "jax" else type(value) is kind):
            if library == "torch":
                is_dense = str(value.layout) == "torch.strided" and not (value.is_nested or value.is_meta)
                return library if is_dense and not value.is_quantized and not value.grad_fn else None
            return (
                library
                if getattr(value.dtype, "kind", "O") in "biufc" or "float" in str(value.dtype)
                else None
            )
    return None
