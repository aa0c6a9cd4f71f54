"""How many launches, transfers and waits one call asks of its device."""

import sys
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from kernelwatch.worker.profilers import ProfiledCall, Profiler

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device

_OPENCL_TRANSFERS = [
    f"_enqueue_{way}_buffer{shape}" for way in ("read", "write", "copy") for shape in ("", "_rect")
]
# For each library, the paths of the functions to count. PyTorch's own profiler counts its calls.
_ENTRY_POINTS = {
    "pyopencl": {
        "launches": ["enqueue_nd_range_kernel", "_cl.enqueue_nd_range_kernel"],
        "transfers": ["enqueue_map_buffer", *(f"_cl.{name}" for name in _OPENCL_TRANSFERS)],
        "waits": ["wait_for_events", "_cl.CommandQueue.finish", "_cl.Event.wait"],
    },
    "cupy": {
        "transfers": ["asnumpy", "cuda.runtime.memcpy", "cuda.runtime.memcpyAsync"],
        "waits": ["cuda.runtime.deviceSynchronize", "cuda.runtime.streamSynchronize"],
    },
}


class DeviceActivity(Profiler):
    def __init__(self, device: "Device | None") -> None:
        """Wraps the functions permanently, and before the setup, which may keep references to them."""
        super().__init__(device)
        self._counts = Counter[str]()
        for library in _ENTRY_POINTS.keys() & sys.modules.keys():
            for what, paths in _ENTRY_POINTS[library].items():
                for path in paths:
                    self._count(what, sys.modules[library], path)
        if device and device.kind in ("cuda", "sycl"):
            launcher = device.launcher
            vars(device)["launcher"] = lambda *arguments: self._counting("launches", launcher(*arguments))

    def profile(self, target: ProfiledCall) -> dict[str, int]:
        target.prepare()
        self._counts.clear()
        target.call()
        counts = dict(self._counts)
        target.wait()
        return counts

    def _count(self, what: str, owner: Any, path: str) -> None:
        *parents, name = path.split(".")
        for parent in parents:
            owner = getattr(owner, parent, None)
        if function := getattr(owner, name, None):
            setattr(owner, name, self._counting(what, function))

    def _counting(self, what: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def counted(*arguments: Any, **options: Any) -> Any:
            self._counts[what] += 1
            return function(*arguments, **options)

        return counted


PROFILER = DeviceActivity
