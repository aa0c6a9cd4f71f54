"""For programs that launch kernels themselves, on the kind of device that a timing class gets."""

from kernelwatch.worker.devices import open_device
from kernelwatch.worker.devices.device import Device

__all__ = ["Device", "open_device"]
