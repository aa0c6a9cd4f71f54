"""The refusals that every `prepare` shares."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from kernelzoo._memory import is_same, region_of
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
    _check_layout(name, array)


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
        _check_layout(name, array)


def check_outputs(
    outputs: Mapping[str, Array],
    inputs: Mapping[str, Array],
    in_place: Collection[str] = (),
    remedy: str = "pass an array of its own",
) -> None:
    """Each output must be writable, and share no byte with another array. All have passed the checks above.

    An output may lie exactly on an input that `in_place` names, if every variant reads before it overwrites.
    """
    others = {name: region_of(array) for name, array in inputs.items()}
    for name, array in outputs.items():
        region = region_of(array)
        if not region.is_writable:
            raise ValueError(f"{name} is read-only; pass an array that can be written")
        for other in others:
            if region.overlaps(others[other]) and not (other in in_place and is_same(array, inputs[other])):
                raise ValueError(f"{name} overlaps {other}; {remedy}")
        others[name] = region


def _check_layout(name: str, array: Array) -> None:
    if not array.flags.c_contiguous:
        raise ValueError(f"{name} is not C-contiguous; pass a contiguous copy")
    if getattr(array, "offset", 0) and hasattr(array, "base_data"):  # a kernel gets a buffer and no offset
        raise ValueError(f"{name} starts within its OpenCL buffer; pass a copy or a sub-buffer")
