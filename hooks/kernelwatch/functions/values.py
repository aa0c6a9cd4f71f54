"""The arrays inside arguments and results, in whichever library they are. No library is imported for it."""

import sys
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from typing import Any

from kernelwatch.worker.arrays.any_array import (
    computed,
    finished,
    is_array,
    is_computed,
    is_deferred,
    library_of,
)


def leaves_of(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each with the way to it, such as `[0]['y']`. A list of plain numbers is one leaf."""
    if is_dataclass(value) and not isinstance(value, type):
        value = vars(value)
    if isinstance(value, Mapping):
        for key, each in value.items():
            yield from leaves_of(each, f"{path}[{key!r}]")
    elif isinstance(value, tuple) or (isinstance(value, list) and not _holds_numbers(value)):
        for index, each in enumerate(value):
            yield from leaves_of(each, f"{path}[{index}]")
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
    """Whether reading it may run code of its own, which then belongs to the call."""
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


class Waiter:
    """Waits for the devices that some values are on, and for any GPU that the process has started to use."""

    has_events = False

    def __init__(self) -> None:
        self._waits: dict[object, Callable[[], object]] = {}

    def notice(self, value: Any) -> None:
        for _, leaf in leaves_of(value):
            library = library_of(leaf)
            if library == "torch" and leaf.device.type not in ("cpu", "meta"):
                backend = sys.modules["torch"].get_device_module(leaf.device)
                is_single = leaf.device.type == "mps"
                self._waits[leaf.device] = (
                    backend.synchronize if is_single else partial(backend.synchronize, leaf.device)
                )
            elif library == "cupy":
                self._waits["cupy", leaf.device.id] = leaf.device.synchronize
            elif library == "pyopencl" and (
                queue := getattr(leaf, "queue", None) or getattr(leaf, "command_queue", None)
            ):
                self._waits[queue] = queue.finish
            elif queue := getattr(leaf, "sycl_queue", None):
                self._waits[queue] = queue.wait
            elif library == "numba" and hasattr(leaf, "__cuda_array_interface__"):
                self._waits["numba"] = sys.modules["numba.cuda"].synchronize
        # A closure may work in place, and return nothing.
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            self._waits["torch"] = torch.cuda.synchronize
        if (cupy := sys.modules.get("cupy")) and cupy.get_default_memory_pool().total_bytes():
            self._waits["cupy"] = cupy.cuda.runtime.deviceSynchronize

    def sync(self) -> None:
        for wait in self._waits.values():
            wait()

    def throttling(self) -> None:
        """There is no one device to ask."""


def waited_for(result: Any) -> Any:
    for _, leaf in leaves_of(finished(result)):
        if hasattr(leaf, "block_until_ready"):
            leaf.block_until_ready()
    return result


def needs_a_wait(result: Any) -> bool:
    return is_deferred(result) or any(hasattr(leaf, "block_until_ready") for _, leaf in leaves_of(result))
