from collections.abc import Iterator
from contextlib import contextmanager, suppress

import cupy
import numpy as np

from kernelwatch.worker.arrays import Array, ArrayLibrary, Host, MemoryCount


class _PoolHook(cupy.cuda.MemoryHook, MemoryCount):  # type: ignore[misc]
    def malloc_postprocess(self, mem_ptr: int, mem_size: int, **_: int) -> None:
        self.resize(mem_ptr, mem_size if mem_ptr else 0)  # a failed allocation has no address

    def free_postprocess(self, mem_ptr: int, **_: int) -> None:
        self.resize(mem_ptr, 0)


class Library(ArrayLibrary):
    kinds = ("cuda",)
    xp = cupy

    def write(self, array: Array, host: Host) -> None:
        if array.flags.c_contiguous:
            super().write(array, host)
        else:
            array[...] = cupy.asarray(host)

    def fill_bytes(self, array: Array, byte: int) -> None:
        array.data.memset(byte, array.nbytes)

    @contextmanager
    def starting_vendor_libraries(self) -> Iterator[MemoryCount]:
        with suppress(Exception):  # CuPy works without cuBLAS until it multiplies matrices
            square = cupy.asarray(np.ones((16, 16), np.float32))
            square.dot(square)
        yield MemoryCount()

    def release(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.get_default_pinned_memory_pool().free_all_blocks()

    def counting_memory(self) -> _PoolHook:
        return _PoolHook()
