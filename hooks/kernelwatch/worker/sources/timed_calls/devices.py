"""Waiting for whatever devices a timed call uses. The environment may lack NumPy."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.gpu_use import finish_queued_work, has_opened_a_gpu
from kernelwatch.worker.results.perturbation import objects_reached

_OBJECTS_SEARCHED = 2000
_DEVICE_LIBRARIES = {"torch", "cupy", "pyopencl", "dpnp", "dpctl", "numba"}


class _Host:
    has_events = False

    def sync(self) -> None:
        """There is nothing to wait for."""

    def throttling(self) -> None:
        """There is no device to ask."""


def device_for(values: list[Any]) -> Any:
    """What a timer needs of the devices that these values, or anything in this process, have work on."""
    if "numpy" not in sys.modules:
        device: Any = _Host()
    else:
        from kernelwatch.worker.arrays.any_array import library_of
        from kernelwatch.worker.timers.waiter import Waiter

        device = Waiter()
        reached = objects_reached(values, _OBJECTS_SEARCHED)
        on_devices = (each for each in reached if library_of(each) in _DEVICE_LIBRARIES)
        device.notice(tuple(each for each in on_devices if _may_have_queued_work(each, library_of(each))))
    if not device.has_events and has_opened_a_gpu():  # as through a library's own C code
        device.sync = partial(_then_for_cuda, device.sync)
    return device


def _then_for_cuda(sync: Callable[[], None]) -> None:
    sync()
    finish_queued_work()


def _may_have_queued_work(value: Any, library: str) -> bool:
    if library == "torch":
        return isinstance(value, sys.modules["torch"].Tensor) and value.device.type != "cpu"
    if library == "cupy":
        return isinstance(value, sys.modules["cupy"].ndarray)
    return not isinstance(value, tuple | list | dict)


def description_of(device: Any) -> DeviceDescription | None:
    """The hardware by which saved rows are matched."""
    options = Options.from_environment()
    if not device.has_events:
        return DeviceDescription(options.cpu_name, options.cpu_name, "", 0, options.threads)
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        name = torch.cuda.get_device_name()
    else:
        cuda = sys.modules["cupy"].cuda
        name = cuda.runtime.getDeviceProperties(cuda.Device().id)["name"].decode()
    return DeviceDescription(name, name, "", 0, 0, is_gpu=True)
