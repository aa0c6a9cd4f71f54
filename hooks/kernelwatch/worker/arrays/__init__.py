"""The array libraries. To add one called NAME, define the class `Library` in a module `NAME_arrays`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernelwatch.worker.arrays.dtypes import same_bits

Array = Any
Host = NDArray[Any]
Shape = int | Sequence[int]


class MemoryCount:
    """The bytes that a block of code allocated and still holds, and the most that it held."""

    def __init__(self) -> None:
        self.kept = self.peak = 0
        self._sizes: dict[int, int] = {}

    def resize(self, allocation: int, nbytes: int) -> None:
        self.kept += nbytes - self._sizes.get(allocation, 0)
        self.peak, self._sizes[allocation] = max(self.peak, self.kept), nbytes


class ArrayLibrary(ABC):
    """How the harness allocates, fills and reads one library's arrays on one device.

    An implementer may assume that none of this is timed, and that the harness waits for the device before a
    sample. It must write into an array's existing memory, since a kernel keeps the arrays of its setup, and
    `read` must see all the work that was issued before it. The defaults suit CuPy's interface.
    """

    kinds: tuple[str, ...]  # the kinds of device that it supports
    xp: Any = None
    keeps_strides = False  # whether an input keeps the strides it was drawn with, or is made contiguous
    serves_references = False  # whether a reference may be written in it
    has_outputs = True  # whether a kernel can write into an array
    starts_its_allocation = False  # whether an array must, which leaves no room for a guard zone before it
    donates = False  # whether a call may delete its inputs

    def __init__(self, device: Any) -> None:
        self._device = device

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        return self.xp.empty(shape, dtype)

    def part(self, whole: Array, start: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """A view into the byte array `whole`, at the offset `start`, which is a multiple of the page size."""
        return whole[start : start + math.prod(shape) * np.dtype(dtype).itemsize].view(dtype).reshape(shape)

    def write(self, array: Array, host: Host) -> None:
        array.set(np.ascontiguousarray(host))

    def read(self, array: Array) -> Host:
        """The array's values on the host, which may be a view of the array itself."""
        return np.asarray(array.get())

    def holds(self, array: Array, host: Host) -> bool:
        """Whether the array has these values, bit for bit."""
        return same_bits(self.read(array), host)

    @abstractmethod
    def fill_bytes(self, array: Array, byte: int) -> None: ...

    def copy(self, target: Array, source: Array) -> None:
        self.xp.copyto(target, source)

    def strided(self, flat: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
        raise NotImplementedError

    def native(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        """The dtype in which the library stores values of this one."""
        return dtype

    @contextmanager
    def starting_vendor_libraries(self) -> Iterator[MemoryCount]:
        """Wraps a setup. Afterwards the process has its one-time handles and workspaces, such as cuBLAS's.

        Yields a count of the bytes of these that the setup itself allocated.
        """
        yield MemoryCount()

    def prepare_for(self, dtype: np.dtype[Any]) -> None:  # noqa: B027
        """Called before a case of that dtype."""

    def wait(self) -> None:  # noqa: B027
        """Waits for the library's deferred work, which synchronising the device does not cover."""

    def arrays_in(self, value: object) -> list[Array]:
        """This library's arrays within `value`, which are searched for a setup's copies of its inputs."""
        return []

    def computing_a_reference(self) -> AbstractContextManager[None]:
        return nullcontext()

    def for_a_reference(self, host: Host) -> Array:
        """Converts an input for a reference that is written in this library."""
        return host

    def settings(self) -> Mapping[str, object]:
        """The library's settings that affect a time or an error."""
        return {}

    def release(self) -> None:  # noqa: B027
        """Frees the memory that the library caches for later arrays."""

    def counting_memory(self) -> AbstractContextManager[MemoryCount | None]:
        """Counts a block's device allocations. Yields None for host arrays, or if the library cannot."""
        return nullcontext()
