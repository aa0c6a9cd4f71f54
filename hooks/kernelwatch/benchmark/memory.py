"""Skipping a case that would not fit, before it allocates."""

from kernelwatch.benchmark.cost import Cost
from kernelwatch.devices.base import Device
from kernelwatch.errors import Skip
from kernelwatch.options import Options


def skip_unless_it_fits(cost: Cost, itemsize: int, device: Device, options: Options) -> None:
    host_bytes = options.memory_bytes
    arrays = cost.bytes if cost.memory is None else cost.memory
    # The check holds a copy of each array, and the reference works on float64 copies with temporaries.
    on_host = arrays * (1 + 2 * max(1, 8 / itemsize))
    device_bytes = device.free_bytes(options.device_memory_share)
    needed = arrays + cost.scratch
    if device_bytes is None:
        on_host += needed
    elif needed > device_bytes:
        raise Skip(f"needs {needed / 1e9:.3g} GB on the device, which has {device_bytes / 1e9:.3g} GB free")
    if host_bytes is not None and on_host > host_bytes:
        raise Skip(
            f"needs {on_host / 1e9:.3g} GB of memory with its check; {host_bytes / 1e9:.3g} GB is free"
        )
