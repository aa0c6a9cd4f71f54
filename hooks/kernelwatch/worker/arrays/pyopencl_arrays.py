import math
from collections.abc import Iterator
from contextlib import contextmanager
from types import GenericAlias
from typing import Any, cast

import numpy as np
import pyopencl as cl
import pyopencl.array
from numpy.typing import DTypeLike

from kernelwatch.worker.arrays import Array, ArrayLibrary, Host, MemoryCount, Shape

_LARGEST_FILL = 2**30  # NVIDIA's driver is reported to hang on a fill of 2**31 bytes or more
_PART_BYTES = 2**22
_Buffer: Any = cl.Buffer
_counts: list[MemoryCount] = []


class ClassProxy(GenericAlias):
    """Acts as its class, but `isinstance` accepts the base too. pyopencl's metaclass cannot be subclassed."""

    def __instancecheck__(self, value: object) -> bool:
        return isinstance(value, cast(type, self.__origin__).__bases__)


class _CountedBuffer(_Buffer):  # type: ignore[misc]
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        for count in _counts:
            count.resize(id(self), self.size)

    def __del__(self, counts: list[MemoryCount] = _counts) -> None:  # globals are gone at exit
        for count in counts:
            count.resize(id(self), 0)

    def release(self) -> None:
        super().release()
        self.__del__()


class Library(ArrayLibrary):
    kinds = ("opencl",)

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        return pyopencl.array.empty(self._device.queue, np.broadcast_shapes(shape), np.dtype(dtype))

    def part(self, whole: Array, start: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        # A kernel is handed a buffer and no offset, so the part is a sub-buffer.
        region = whole.data.get_sub_region(start, math.prod(shape) * np.dtype(dtype).itemsize)
        return pyopencl.array.Array(self._device.queue, shape, np.dtype(dtype), data=region)

    def holds(self, array: Array, host: Host) -> bool:
        """Reads a part at a time. The page faults of a whole copy take many times longer than comparing."""
        if array.nbytes <= _PART_BYTES or array.size != host.size:
            return super().holds(array, host)
        flat, values, step = array.reshape(-1), host.reshape(-1), _PART_BYTES // array.dtype.itemsize
        return all(
            self.holds(flat[at : at + step], values[at : at + step]) for at in range(0, host.size, step)
        )

    def copy(self, target: Array, source: Array) -> None:
        self._device.record(cl.enqueue_copy(self._device.queue, target.data, source.data))

    def fill_bytes(self, array: Array, byte: int) -> None:
        # Some drivers copy the pattern once per repeat, so the widest one that fits is much the fastest.
        pattern = np.full(next(width for width in (128, 8, 4, 1) if array.nbytes % width == 0), byte, "u1")
        for start in range(0, array.nbytes, _LARGEST_FILL):
            nbytes = min(_LARGEST_FILL, array.nbytes - start)
            cl.enqueue_fill_buffer(self._device.queue, array.data, pattern, start, nbytes)

    @contextmanager
    def counting_memory(self) -> Iterator[MemoryCount]:
        _counts.append(MemoryCount())
        before, vars(cl)["Buffer"] = cl.Buffer, ClassProxy(_CountedBuffer, ())  # there is no hook
        try:
            yield _counts[-1]
        finally:
            vars(cl)["Buffer"] = before
            _counts.pop()
