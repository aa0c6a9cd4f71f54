"""What a workload may ask of the device that it runs on."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from numpy.typing import DTypeLike, NDArray

# A C-contiguous array in the device's own type. Each type has `shape`, `size` and `dtype`.
Array = Any
# Starts the work, and may return before it is done.
Launch = Callable[[], object]


class Device(Protocol):
    kind: str
    is_gpu: bool
    compute_units: int
    xp: Any  # the array module, where the device has one: NumPy, CuPy or dpnp

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike) -> Array: ...

    def upload(self, host: NDArray[Any]) -> Array: ...

    def build(self, source: str, options: Sequence[str] = ()) -> Any:
        """Compile OpenCL C, CUDA C or SYCL to a program."""

    def launcher(
        self, program: Any, name: str, groups: Sequence[int], group_size: Sequence[int], args: Sequence[Any]
    ) -> Launch:
        """Bind a kernel to a grid of work groups and to arguments: arrays and NumPy scalars."""
