"""Building and launching the C sources that work on sets of points."""

from typing import Any

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import ceil_div, round_up
from kernelzoo.device import Array, Device, Launch

_SIDE_BY_SIDE_ITEMS = 128


class PointsProgram:
    """A workload's C source after `points.h`. The launches that are added to it run in order."""

    def __init__(self, device: Device, package: str, points: Array, **constants: int) -> None:
        self._device, self._launches = device, list[Launch]()
        self.lanes = _program.lanes(device, points.dtype)
        self.items = _SIDE_BY_SIDE_ITEMS if _program.has_item_lanes(device) else 1
        source = _program.read(__package__, "points.h")
        source += _program.read(package, f"{package.rpartition('.')[2]}.cl")
        self._built = _program.build(
            device, points.dtype, source, AXES=points.shape[1], ITEMS=self.items, **constants
        )

    def __call__(self) -> None:
        for launch in self._launches:
            launch()

    def add(self, kernel: str, items: int, *arguments: Any) -> None:
        """A launch of at least so many work items. A Python int arrives as an int64."""
        values = [np.int64(each) if isinstance(each, int) else each for each in arguments]
        groups = ceil_div(items, self.items)
        self._launches.append(self._device.launcher(self._built, kernel, (groups,), (self.items,), values))

    def columns_of(self, points: Array) -> tuple[Array, int]:
        """Add the launch that transposes the points. Returns their columns and stride."""
        count, axes = points.shape
        stride = round_up(count, self.lanes)
        columns = self._device.empty((axes, stride), points.dtype)
        self.add("transpose", stride // self.lanes, points, columns, count, stride)
        return columns, stride
