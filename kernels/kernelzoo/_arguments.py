"""The refusals that every `prepare` shares."""

from collections.abc import Sequence

import numpy as np

from kernelzoo.device import Array, Device

# The `<kind>/<variant>` pairs that most workloads have.
USUAL_VARIANTS = ("cpu/numpy", "cpu/numba", "opencl/kernel", "cuda/cupy", "cuda/kernel")


def check_variant(workload: str, variant: str, device: Device, offered: Sequence[str]) -> None:
    if f"{device.kind}/{variant}" not in offered:
        raise NotImplementedError(
            f"{workload} has no {device.kind}/{variant} variant; it has: {', '.join(offered)}"
        )


def check_leading(name: str, array: Array, dimensions: int) -> None:
    """Check the argument that sets the dtype and the size for the others."""
    check_dtype(name, array, ("float32", "float64"))
    check_dimensions(name, array, dimensions)
    _check_contiguous(name, array)


def check_dtype(name: str, array: Array, offered: Sequence[str]) -> None:
    if str(array.dtype) not in offered:
        *others, last = offered
        raise ValueError(f"{name} has dtype {array.dtype}; expected {', '.join(others)} or {last}")


def check_dimensions(name: str, array: Array, dimensions: int) -> None:
    if len(array.shape) != dimensions or array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}; expected a non-empty {dimensions}-D array")


def check_matching(shape: tuple[int, ...], dtype: np.dtype[np.generic], **arrays: Array) -> None:
    for name, array in arrays.items():
        if array.shape != shape:
            raise ValueError(f"{name} has shape {array.shape}; expected {shape}")
        if array.dtype != dtype:
            raise ValueError(f"{name} has dtype {array.dtype}; expected {dtype}")
        _check_contiguous(name, array)


def _check_contiguous(name: str, array: Array) -> None:
    if not array.flags.c_contiguous:
        raise ValueError(f"{name} is not C-contiguous; pass a contiguous copy")
