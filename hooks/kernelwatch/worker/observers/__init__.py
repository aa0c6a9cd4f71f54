"""An observer gives a metric, such as the peak memory, from the calls that a case makes anyway.

To add one, write a module that defines `OBSERVER`, and list its name in `model/measurements.py`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from kernelwatch.model.measurements import Metric

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device

# The stages in which the kernel's own code runs. References and samples lie between them.
Stage = Literal["setup", "first call", "warm call"]


@dataclass
class Overhead:
    """The part of the setup that was the harness's: drawing inputs, and keeping copies of them."""

    seconds: float = 0.0
    host_bytes: int = 0
    device_bytes: int = 0


class Observer(ABC):
    """An implementer may assume that it is made before the setup, and watches each stage at most once.

    No sample is taken meanwhile. It must call no kernel itself, and leave nothing that slows a later sample.
    """

    stages: tuple[Stage, ...] = ("setup", "first call", "warm call")

    def __init__(self, device: "Device | None") -> None:
        self.device = device  # None if the case names none

    @abstractmethod
    def watching(self, stage: Stage) -> AbstractContextManager[None]: ...

    @abstractmethod
    def metrics(self, overhead: Overhead) -> dict[str, Metric]: ...


def observers_named(names: Iterable[str], device: "Device | None") -> list[Observer]:
    return [import_module(f"{__name__}.{name}").OBSERVER(device) for name in names]


def metrics_of(observers: Iterable[Observer], overhead: Overhead) -> dict[str, Metric]:
    return {name: metric for each in observers for name, metric in each.metrics(overhead).items()}


@contextmanager
def watched(observers: Iterable[Observer], stage: Stage) -> Iterator[None]:
    with ExitStack() as watches:
        for observer in observers:
            if stage in observer.stages:
                watches.enter_context(observer.watching(stage))
        yield
