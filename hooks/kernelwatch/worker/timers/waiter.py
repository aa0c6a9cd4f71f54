"""The devices of a function that names none. No library is imported for it."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

from kernelwatch.worker.arrays.any_array import is_array, library_of
from kernelwatch.worker.arrays.nested import leaves_of
from kernelwatch.worker.devices.cuda_events import CudaEvents, CupyEvents, TorchEvents


class Waiter:
    """Waits for the devices that some values are on, and for any GPU that the process has started to use."""

    holds_stream = is_gpu = True  # these apply only if it has events
    counts_gaps = skips_gaps = False
    skipped_seconds = 0.0

    def __init__(self) -> None:
        self._waits: dict[object, Callable[[], object]] = {}
        self._events: CudaEvents | None = None

    @property
    def has_events(self) -> bool:
        return self._events is not None

    def notice(self, value: Any) -> None:
        for _, leaf in leaves_of(value):
            library = library_of(leaf)
            if library == "torch" and leaf.device.type not in ("cpu", "meta"):
                backend = sys.modules["torch"].get_device_module(leaf.device)
                is_single = leaf.device.type == "mps"
                self._waits[leaf.device] = (
                    backend.synchronize if is_single else partial(backend.synchronize, leaf.device)
                )
                if leaf.device.type == "cuda" and not self._events:
                    self._events = TorchEvents(sys.modules["torch"], leaf.device.index)
            elif library == "cupy":
                self._waits["cupy", leaf.device.id] = leaf.device.synchronize
                self._events = self._events or CupyEvents(sys.modules["cupy"])
            elif library == "pyopencl" and (
                queue := getattr(leaf, "queue", None) or getattr(leaf, "command_queue", None)
            ):
                self._waits[queue] = queue.finish
            elif library == "pyopencl" and hasattr(leaf, "finish"):
                self._waits[leaf] = leaf.finish
            elif queue := getattr(leaf, "sycl_queue", None):
                self._waits[queue] = queue.wait
            elif library == "numba" and hasattr(leaf, "__cuda_array_interface__"):
                self._waits["numba"] = sys.modules["numba.cuda"].synchronize
                with suppress(ImportError):
                    self._events = self._events or CupyEvents(import_module("cupy"))
        # A closure may work in place, and return nothing. If arrays were seen, they alone decide.
        may_use_a_gpu = not self._events and not any(is_array(leaf) for _, leaf in leaves_of(value))
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            self._waits["torch"] = torch.cuda.synchronize
            if may_use_a_gpu:
                self._events = TorchEvents(torch)
        if (cupy := sys.modules.get("cupy")) and cupy.get_default_memory_pool().total_bytes():
            self._waits["cupy"] = cupy.cuda.runtime.deviceSynchronize
            if may_use_a_gpu and not self._events:
                self._events = CupyEvents(cupy)

    def sync(self) -> None:
        for wait in self._waits.values():
            wait()

    def __getattr__(self, name: str) -> Any:
        """The CUDA events provide the rest of what a timer asks of a device with `has_events`."""
        return getattr(self._events, name)

    def flush_cache(self) -> None:
        """Does nothing: a function is timed with warm caches."""

    def throttling(self) -> None:
        """Reports no throttling, since there is no single device to ask."""
