"""A profiler calls a case again after its verdict, and records one kind of profile for an explanation.

To add one, write a module that defines `PROFILER`, name it in `model/profiles.py`, and list it in
`explain/explainer.py`. A module of `explain/findings` then reads its profile.
"""

from abc import ABC, abstractmethod
from importlib import import_module
from typing import TYPE_CHECKING

from kernelwatch.worker.profilers.profiled_call import ProfiledCall

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device


class Profiler(ABC):
    """An implementer may assume that it is made before the setup, and that its process gives no verdict.

    It must reach the kernel only through the `ProfiledCall`, and end within about a second. Its profile must
    consist of types from `model` or the standard library, since it goes to the runner.
    """

    def __init__(self, device: "Device | None") -> None:
        self.device = device

    @abstractmethod
    def profile(self, target: ProfiledCall) -> object:
        """A profile, a `ProfilerFailure`, or None if the case has nothing of this kind."""


def profiler_named(name: str, device: "Device | None") -> Profiler:
    profiler: Profiler = import_module(f"{__name__}.{name}").PROFILER(device)
    return profiler
