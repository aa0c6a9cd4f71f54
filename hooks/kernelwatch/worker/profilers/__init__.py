"""Profilers."""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import TYPE_CHECKING

from kernelwatch.worker.profilers.profiled_call import ProfiledCall

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device


class Profiler(ABC):
    """An observer that makes calls of its own, after the turns. It is made before the case's setup."""

    def __init__(self, device: "Device | None") -> None:
        self.device = device

    @abstractmethod
    def profile(self, subject: ProfiledCall) -> object:
        """A sight, or None if there is nothing of its kind to see."""


def profiler_named(name: str, device: "Device | None") -> Profiler:
    profiler: Profiler = import_module(f"{__name__}.{name}").PROFILER(device)
    return profiler
