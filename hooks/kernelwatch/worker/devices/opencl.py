"""An OpenCL device, through pyopencl."""

import warnings
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import pyopencl as cl
import pyopencl.array
from numpy.typing import DTypeLike

from kernelwatch.model.devices import choose
from kernelwatch.model.errors import Skip
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.arrays.pyopencl_arrays import ClassProxy
from kernelwatch.worker.compile_caches.headers import with_header_digest
from kernelwatch.worker.devices.device import Device, Launch
from kernelwatch.worker.devices.opencl_listing import find_devices

_EVICT_SOURCE = """
__kernel void evict(__global uint *words) {
    if (words[get_global_id(0)]) words[0] = 0;
}
"""
_Queue: Any = cl.CommandQueue
_live_queues: WeakValueDictionary[int, Any] = WeakValueDictionary()
_new_queues: list[Any] = []  # held until the next sync, since a dropped queue still runs its work


class OpenClDevice(Device):
    kind = "opencl"
    has_events = skips_gaps = True

    def __init__(self, options: Options, arrays: str) -> None:
        available = find_devices()
        if not available:
            raise Skip("no OpenCL driver: install your GPU's, or `pip install pocl-binary-distribution`")
        labels = [listing.label for listing, _ in available]
        listing, self._device = available[choose(labels, options.opencl_device, "opencl_device")]
        self.is_gpu, self.compute_units = listing.is_gpu, self._device.max_compute_units
        self.context = cl.Context([self._device])
        self.queue = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        vars(cl)["CommandQueue"] = ClassProxy(_WatchedQueue, ())  # pyopencl offers no hook
        self._describe(options, listing.name, listing.platform, self._device.driver_version)
        self._programs: dict[tuple[str, ...], Any] = {}
        self._events: list[Any] | None = None
        self.use_arrays(arrays)
        # A driver can list a device that cannot run anything: PoCL without a linker aborts only here.
        self._nothing = self._eviction_over(64)
        self.launch_nothing()
        self.sync()

    def sync(self) -> None:
        self.queue.finish()
        if _live_queues:
            for queue in list(_live_queues.values()):
                queue.finish()
        _new_queues.clear()

    def launch_nothing(self) -> None:
        self._nothing()

    def flush_cache(self) -> None:
        if self._eviction is None:
            self._eviction = self._eviction_over(2 * self.description.cache_bytes // 256 * 64)
        self._eviction()

    def release(self) -> None:
        super().release()
        self._events = None

    def build(self, source: str, options: Sequence[str] = ()) -> Any:
        self.built_with |= set(options)
        options = with_header_digest(source, options)
        key = (source, *options)
        if key not in self._programs:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", cl.CompilerWarning)  # some drivers log every good build
                self._programs[key] = cl.Program(self.context, source).build(list(options))
        return self._programs[key]

    def launcher(
        self, program: Any, name: str, groups: Sequence[int], group_size: Sequence[int], args: Sequence[Any]
    ) -> Launch:
        kernel = cl.Kernel(program, name)
        values: list[Any] = [arg.data if isinstance(arg, pyopencl.array.Array) else arg for arg in args]
        if len(values) != kernel.num_args:
            raise TypeError(f"kernel {name} takes {kernel.num_args} arguments, not {len(values)}")
        for position, value in enumerate(values):
            kernel.set_arg(position, value)
        local = tuple(group_size) or None  # the driver then chooses, and `groups` counts work items
        total = tuple(count * size for count, size in zip(groups, local or [1] * len(groups), strict=True))

        def launch(_buffers: object = values) -> None:  # a kernel does not keep its buffers alive
            self.record(cl.enqueue_nd_range_kernel(self.queue, kernel, total, local))

        return launch

    def event_seconds(self, call: Launch, number: int, issue_seconds: float) -> float:
        calls: list[list[Any]] = [[] for _ in range(number)]
        for self._events in calls:
            call()
        self._events = None
        self.sync()
        self.skipped_seconds = 0.0
        if not all(calls):
            return 0.0
        try:
            times = [[(each.profile.start, each.profile.end) for each in events] for events in calls]
        except cl.Error:
            return 0.0
        busy = sum(end - start for launches in times for start, end in launches)
        self.skipped_seconds = 1e-9 * (sum(launches[-1][1] - launches[0][0] for launches in times) - busy)
        return 1e-9 * float(busy)

    def free_bytes(self, share: float | None = None) -> int | None:
        return int((share or 1) * self._device.global_mem_size) if self.is_gpu else None

    def largest_array_bytes(self) -> int | None:
        return int(self._device.max_mem_alloc_size)

    def lacks(self, dtype: DTypeLike) -> bool:
        return np.dtype(dtype) == np.float64 and "cl_khr_fp64" not in self._device.extensions

    def record(self, event: Any) -> None:
        if self._events is not None:
            self._events.append(event)

    def _eviction_over(self, words: int) -> Launch:
        zeros = self.empty(words, np.uint32)
        self.fill_bytes(zeros, 0)
        return self.launcher(self.build(_EVICT_SOURCE), "evict", (words // 64,), (64,), (zeros,))


class _WatchedQueue(_Queue):  # type: ignore[misc]
    """A queue made by the code under test, tracked for `sync` to finish: OpenCL has no device-wide sync."""

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        _live_queues[id(self)] = self
        _new_queues.append(self)

    def __exit__(self, *error: object) -> None:
        _live_queues.pop(id(self), None)  # pyopencl waits for it here, and warns of any later use
        super().__exit__(*error)
