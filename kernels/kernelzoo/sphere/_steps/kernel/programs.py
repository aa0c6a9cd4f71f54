"""Building the C sources, and sizing their launches as `rows.h` expects."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelzoo import _program
from kernelzoo._geometry import ceil_div
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._steps import DType

ROWS = 8  # of a product, that one work item sums
SQUARE = 4  # the side of the piece of an outer product that one work group sums
FUNCTIONS = 9  # of a filter, that share each load
CLEARED = 16  # vectors, by one work item


class Program:
    def __init__(self, device: Device, dtype: DType, name: str, **constants: int) -> None:
        self._device = device
        self.items = 128 if device.is_gpu else 1
        source = _program.vector_math(dtype) if name == "attention.cl" else ""
        source += _program.read(__package__, "rows.h") + _program.read(__package__, name)
        shared = {
            "ITEMS": self.items,
            "ROWS": ROWS,
            "SQUARE": SQUARE,
            "FUNCTIONS": FUNCTIONS,
            "CLEARED": CLEARED,
        }
        self._built = _program.build(device, dtype, source, **shared, **constants)

    def in_groups(self, kernel: str, groups: int, *arguments: Any) -> Launch:
        values = [np.int64(value) if isinstance(value, int | np.integer) else value for value in arguments]
        return self._device.launcher(self._built, kernel, (groups,), (self.items,), values)

    def over_rows(self, kernel: str, rows: int, pitch: int, *arguments: Any) -> Launch:
        """On a GPU each point of the rows has a work item. On a CPU each row has."""
        groups = ceil_div(rows * pitch, self.items) if self._device.is_gpu else rows
        return self.in_groups(kernel, groups, *arguments)


def upload_all(device: Device, *tables: NDArray[Any]) -> list[Array]:
    """OpenCL has no empty buffers."""
    return [device.upload(table if table.size else np.zeros(1, table.dtype)) for table in tables]
