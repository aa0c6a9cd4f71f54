"""Where an array's bytes lie, for each library whose arrays the kernels take."""

from typing import NamedTuple

import numpy as np

from kernelzoo.device import Array

# OpenCL's CL_MEM_READ_ONLY and CL_MEM_USE_HOST_PTR. Importing pyopencl for them would load a runtime.
_READ_ONLY_BUFFER, _USES_HOST_MEMORY = 4, 8


class Region(NamedTuple):
    buffer: int  # the handle of an OpenCL buffer, within which `start` counts; or 0, if that is an address
    start: int
    end: int
    is_writable: bool

    def overlaps(self, other: "Region") -> bool:
        return self.buffer == other.buffer and self.start < other.end and other.start < self.end


def region_of(array: Array) -> Region:
    """The bytes of a C-contiguous array."""
    if isinstance(array, np.ndarray):
        buffer, start, is_writable = 0, array.ctypes.data, array.flags.writeable
    elif hasattr(array, "base_data"):
        buffer, start, is_writable = _in_opencl(array)
    elif interface := getattr(array, "__sycl_usm_array_interface__", None):
        start = interface["data"][0] + interface.get("offset", 0) * array.dtype.itemsize
        buffer, is_writable = 0, array.flags["W"]
    else:  # CuPy has no read-only arrays
        buffer, start, is_writable = 0, array.data.ptr, True
    return Region(buffer, start, start + array.size * array.dtype.itemsize, is_writable)


def is_same(first: Array, second: Array) -> bool:
    """Whether two C-contiguous arrays lie on each other, element for element."""
    return first.size == second.size and region_of(first)[:3] == region_of(second)[:3]


def _in_opencl(array: Array) -> tuple[int, int, bool]:
    memory = array.base_data
    if hasattr(memory, "svm_ptr"):  # shared virtual memory
        return 0, memory.svm_ptr + array.offset, True
    whole, start = memory.associated_memobject or memory, memory.offset + array.offset
    is_writable = not memory.flags & _READ_ONLY_BUFFER
    if whole.flags & _USES_HOST_MEMORY:
        return 0, whole.get_host_array((1,), np.uint8).ctypes.data + start, is_writable
    return whole.int_ptr, start, is_writable
