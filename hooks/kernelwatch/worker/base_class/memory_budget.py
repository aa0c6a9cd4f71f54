"""Whether a case fits in memory, with its check."""

from kernelwatch.model.errors import OutOfMemory
from kernelwatch.model.measurements import Cost
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.devices.device import Device


class MemoryBudget:
    """Skips a case that needs more memory than was free before it allocated anything."""

    def __init__(self, device: Device, itemsize: int, options: Options) -> None:
        self._host_bytes, self._itemsize = options.memory_bytes, itemsize
        self._device_bytes = device.free_bytes(options.device_memory_share)
        self.knows_the_cost = False

    def admit(self, cost: Cost | None) -> None:
        if cost is None:  # its arrays are then counted as they are declared
            return
        self.knows_the_cost = True
        self.skip_unless_it_fits(cost.bytes if cost.memory is None else cost.memory, cost.scratch)

    def skip_unless_it_fits(self, arrays: float, scratch: float = 0) -> None:
        # The check holds two copies of each array, and the reference works on float64 with temporaries.
        on_host = arrays * (2 + 2 * max(1, 8 / self._itemsize))
        needed, host_bytes, device_bytes = arrays + scratch, self._host_bytes, self._device_bytes
        if device_bytes is None:
            on_host += needed
        elif needed > device_bytes:
            raise OutOfMemory(
                f"needs {needed / 1e9:.3g} GB on the device, which has {device_bytes / 1e9:.3g} GB free"
            )
        if host_bytes is not None and on_host > host_bytes:
            raise OutOfMemory(
                f"needs {on_host / 1e9:.3g} GB of memory with its check; {host_bytes / 1e9:.3g} GB is free"
            )
