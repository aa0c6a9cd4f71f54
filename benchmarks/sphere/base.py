"""What the timing classes of operators with a backward pass share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from kernelwatch import Benchmark

from ..common import DTYPES, presets
from .references import Results, Values
from .sizes import Size

STORAGE_DTYPES = [*DTYPES, "float16", "bfloat16"]


def storage_presets(*, default: list[str], large: list[str]) -> dict[str, dict[str, list[str]]]:
    """The default has one of the 16-bit formats, which differ only in their conversions."""
    chosen = presets(default=default, large=large)
    chosen["default"]["dtype"] = ["float32", "float16"]
    return chosen


class Layer(Benchmark, ABC):
    timeout = 3600  # the references of the largest sizes take many minutes on two cores
    tolerances: dict[str, float]  # by dtype
    shares_references = True
    shares_process = True

    @abstractmethod
    def prepare(self) -> tuple[Any, Any]:
        """Declare the arrays, and return the launches of both passes."""

    @abstractmethod
    def reference_backward(self, **inputs: Values) -> Results: ...

    def reference(self, grad_y: Values, **inputs: Values) -> Results:
        return self.reference_backward(**inputs)

    @classmethod
    def tags_of(cls, device: str, dtype: str, size: str) -> Iterable[str]:
        return ["cpu"] if device.startswith("cpu/") else []

    def setup(self, device: str, dtype: str, size: str) -> None:
        self.size = Size.parse(size)
        super().setup(device, dtype, size)
        self.tolerance = self.tolerances[dtype]
        self.forward, self.backward = self.prepare()
        self.before_backward()  # stock asv does not call it

    def time_forward(self, device: str, dtype: str, size: str) -> None:
        self.forward()
        self.sync()

    def before_backward(self) -> None:
        self.forward()
        self.sync()

    def time_backward(self, device: str, dtype: str, size: str) -> None:
        self.backward()
        self.sync()

    def normal(self, name: str, shape: tuple[int, ...], deviation: float = 1.0) -> Any:
        return self.input(name, lambda rng: rng.normal(0, deviation, shape))

    def gradient(self, name: str, array: Any) -> Any:
        return self.output(f"grad_{name}", array.shape, array.dtype)
