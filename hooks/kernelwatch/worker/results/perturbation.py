"""Finding a call's floating-point inputs, and moving them by a rounding error.

How far the result then moves shows how far a right rewrite may move it, as where a sum cancels.
"""

import gc
import mmap
import sys
import weakref
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import CodeType, FunctionType, ModuleType
from typing import Any

from kernelwatch.model.checks import SINGLE_EPSILON
from kernelwatch.model.results import OperandSizes, Perturbation
from kernelwatch.worker.results.library_values import epsilon_in

_STEP = 2  # in epsilons
_MOST_MOVED = 2**25  # elements in one run
_SMALL_TREE = 100
_CHUNK = 2**16
_DEAD_ENDS = (type, ModuleType, CodeType, *weakref.ProxyTypes)
_MIXER = 0x9E3779B97F4A7C15


def floating_inputs(arguments: Iterable[object], most: int) -> Iterator[Any]:
    """The arrays and lists of floating-point numbers among the first `most` objects that these lead to."""
    for value in objects_reached(arguments, most):
        if _epsilon_of(value) if _library_of(value) else _holds_floats(value):
            yield value


def objects_reached(roots: Iterable[object], most: int) -> Iterator[Any]:
    """The first `most` objects that these lead to, the nearest first. None of their own code runs."""
    pending, seen = deque(roots), set[int]()
    while pending and len(seen) < most:
        value: Any = pending.popleft()
        if id(value) in seen or issubclass(type(value), _DEAD_ENDS):
            continue
        seen.add(id(value))
        yield value
        if _library_of(value) or _holds_floats(value):
            continue
        if isinstance(value, list | tuple | dict | set):
            pending += islice(
                value.values() if isinstance(value, dict) else value, max(0, most - len(pending))
            )
        elif isinstance(value, FunctionType):
            pending += value.__closure__ or ()
        else:
            pending += gc.get_referents(value)[:most]


def _holds_floats(value: object) -> bool:
    return isinstance(value, list | array) and len(value) > 0 and type(value[0]) is float


def operands_in(inputs: Iterable[Any]) -> OperandSizes:
    operands = OperandSizes()
    for each in inputs:
        shape = tuple(each.shape) if _library_of(each) else (len(each),)
        size = (
            each.numel() if _library_of(each) == "torch" else getattr(each, "size", len(shape) and shape[0])
        )
        operands = operands.joined(OperandSizes(int(size), max(shape, default=1), _epsilon_of(each)))
    return operands


class Perturber:
    """Equal numbers move alike, so that ties, labels and symmetry survive. Whole numbers stay."""

    def __init__(self, perturbation: Perturbation, seed: int) -> None:
        self._is_upward, self._mixer = perturbation == "upward", _MIXER * (2 * seed + 1) % 2**64
        self._moved: dict[int, tuple[object, object]] = {}  # by id: the input, and what takes its place
        self._elements_left = _MOST_MOVED

    def move_in_place(self, inputs: Iterable[Any]) -> None:
        for each in inputs:
            if id(each) not in self._moved and self._elements_left > 0 and _library_of(each) != "jax":
                self._moved[id(each)] = each, each
                self._elements_left -= operands_in([each]).size
                with suppress(Exception):  # such as a read-only array
                    self._move(each)

    def substitute(self, argument: Any) -> Any:
        """A moved copy of an argument that cannot be changed in place. Any other is returned as it is."""
        if type(argument) is float:
            return self._moved_float(argument, sys.float_info.epsilon)
        if type(argument) is tuple:
            return tuple(map(self.substitute, argument))
        if type(argument) in (list, dict) and "jax" in map(
            _library_of, floating_inputs([argument], _SMALL_TREE)
        ):
            return sys.modules["jax"].tree.map(self.substitute, argument)
        if _library_of(argument) != "jax" or not _epsilon_of(argument):
            return argument
        if id(argument) not in self._moved and self._elements_left > 0:
            self._elements_left -= argument.size
            self._move_array(host := sys.modules["numpy"].array(argument), _epsilon_of(argument))
            self._moved[id(argument)] = argument, sys.modules["jax"].device_put(host, argument.sharding)
        return self._moved.get(id(argument), (None, argument))[1]

    def _move(self, values: Any) -> None:
        epsilon, library = _epsilon_of(values), _library_of(values)
        if library == "torch":
            wide = values.detach().cpu()
            wide = wide.float() if wide.element_size() < 4 else wide.clone()
            self._move_array(wide.numpy(), epsilon)
            values.data.copy_(wide)
        elif library == "numpy":
            owner = values
            while getattr(owner, "base", None) is not None:
                owner = owner.base
            if not isinstance(owner, mmap.mmap | memoryview):  # that may be the user's file
                self._move_array(values, epsilon)
        else:
            for at, each in enumerate(values):
                if type(each) is float:
                    values[at] = self._moved_float(each, epsilon)

    def _moved_float(self, number: float, epsilon: float) -> float:
        if number.is_integer() or number - number != 0:
            return number
        share = 1 if self._is_upward else hash(number) * self._mixer % 2**64 / 2**63 - 1
        return number + _STEP * epsilon * share * abs(number)

    def _move_array(self, values: Any, epsilon: float) -> None:
        np = sys.modules["numpy"]
        for half in (values.real, values.imag) if values.dtype.kind == "c" else (values,):
            flags = ["external_loop", "buffered", "zerosize_ok"]
            with (
                np.errstate(all="ignore"),
                np.nditer(half, flags, [["readwrite"]], buffersize=_CHUNK) as chunks,
            ):
                for chunk in chunks:
                    wide = chunk.astype(np.float64)
                    if (wide == np.rint(wide)).all():
                        continue
                    bits = wide.view(np.uint64)
                    hashes = (bits ^ (bits >> np.uint64(32))) * np.uint64(self._mixer)
                    shares = 1 if self._is_upward else hashes / 2.0**63 - 1
                    moved = wide + _STEP * epsilon * shares * np.abs(wide)
                    chunk[...] = np.where(np.isfinite(wide), moved, wide)


def _library_of(value: object) -> str | None:
    for library, name in (("numpy", "ndarray"), ("torch", "Tensor"), ("jax", "Array")):
        if isinstance(value, getattr(sys.modules.get(library), name, ())):
            return library
    return None


def _epsilon_of(values: Any) -> float:
    if _library_of(values):
        return epsilon_in(values.dtype)
    return SINGLE_EPSILON if getattr(values, "typecode", "d") == "f" else sys.float_info.epsilon
