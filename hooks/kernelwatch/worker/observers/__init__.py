"""An observer takes an untimed look at a case, for metrics or a sight. Each is a module, found by name."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from kernelwatch.model.measurements import Metric

if TYPE_CHECKING:
    from kernelwatch.worker.devices.device import Device

# The stretches in which the kernel's own code runs. References and samples lie between them.
Stage = Literal["setup", "first call", "warm call"]


@dataclass
class Overhead:
    """The part of the setup that was the harness's: drawing inputs, and keeping copies of them."""

    seconds: float = 0.0
    host_bytes: int = 0
    device_bytes: int = 0


class Observer(ABC):
    """Watches the calls that a case makes anyway."""

    stages: tuple[Stage, ...] = ("setup", "first call", "warm call")

    def __init__(self, device: "Device | None") -> None:
        self.device = device  # a plain benchmark has none

    @abstractmethod
    def watching(self, stage: Stage) -> AbstractContextManager[None]: ...

    @abstractmethod
    def metrics(self, overhead: Overhead) -> dict[str, Metric]: ...


def observers_named(names: Iterable[str], device: "Device | None") -> list[Any]:
    return [import_module(f"{__name__}.{name}").OBSERVER(device) for name in names]


def metrics_of(observers: Iterable[Observer], overhead: Overhead) -> dict[str, Metric]:
    return {name: found for each in observers for name, found in each.metrics(overhead).items()}


@contextmanager
def watched(observers: Iterable[Observer], stage: Stage) -> Iterator[None]:
    with ExitStack() as watches:
        for observer in observers:
            if stage in observer.stages:
                watches.enter_context(observer.watching(stage))
        yield
