"""Guard zones: the memory on either side of an array, which shows a kernel that leaves its bounds."""

import math

import numpy as np
from numpy.typing import DTypeLike

from kernelwatch.model.errors import WrongResultError
from kernelwatch.worker.arrays import Array
from kernelwatch.worker.checks.deviation import WORST_ERROR
from kernelwatch.worker.devices.device import Device

# Room for a work group of 1,024 vectors. A multiple of the page size, so an array's alignment is unchanged.
_ZONE_BYTES = 2**14
_NAN_BYTE = 0xFF  # around an input, so that reading there spoils the result
# The fill around writable arrays. NaN would hide a stray `+=`, or a copy from an input's zone. These bytes
# make numbers of ordinary size in every format, and neighbouring arrays get different ones.
_NUMBER_BYTES = 0xC0, 0xBF, 0xC1, 0xBE, 0xC2, 0xBD, 0xC3, 0xBC, 0xC4, 0xBB, 0xC5


class Guards:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._zones: list[tuple[str, Array, bytes]] = []
        self._writable = 0
        self.on_the_host: list[tuple[int, int]] = []  # the address and size of each array

    @property
    def nbytes(self) -> int:
        return _ZONE_BYTES * len(self._zones)

    def allocate(self, name: str, shape: tuple[int, ...], dtype: DTypeLike, is_written: bool) -> Array:
        device, nbytes = self._device, math.prod(shape) * np.dtype(dtype).itemsize
        if (
            not device.arrays.has_outputs
            or not 0 < nbytes <= (device.largest_array_bytes() or math.inf) - 2 * _ZONE_BYTES
        ):
            return device.empty(shape, dtype)
        byte = _NUMBER_BYTES[self._writable % len(_NUMBER_BYTES)] if is_written else _NAN_BYTE
        self._writable += is_written
        start = 0 if device.arrays.starts_its_allocation else _ZONE_BYTES
        whole, pattern = (
            device.empty(start + nbytes + _ZONE_BYTES, np.uint8),
            np.full(_ZONE_BYTES, byte, "u1"),
        )
        for side, zone in (("before", whole[:start]), ("after", whole[start + nbytes :])):
            if zone.size:
                device.write(zone, pattern)
                self._zones.append((f"{side} {name}", zone, pattern.tobytes()))
        if device.kind == "cpu":
            self.on_the_host.append((device.read(whole).ctypes.data + start, nbytes))
        return device.part(whole, start, shape, dtype)

    def require_intact(self) -> None:
        for where, zone, pattern in self._zones:
            if self._device.read(zone).tobytes() != pattern:
                raise WrongResultError(f"the kernel wrote out of bounds, {where}", WORST_ERROR)
