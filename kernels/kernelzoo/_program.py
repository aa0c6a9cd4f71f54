"""Building the C sources that OpenCL, CUDA and SYCL share."""

from importlib.resources import files
from typing import Any

import numpy as np

from kernelzoo import _series
from kernelzoo._geometry import LINE_BYTES
from kernelzoo.device import Device

DType = np.dtype[Any]


def has_item_lanes(device: Device) -> bool:
    """Whether work items run side by side as the lanes of a vector: on a GPU, and under SYCL's compiler."""
    return device.is_gpu or device.kind == "sycl"


def lanes(device: Device, dtype: DType) -> int:
    """The reals in the prelude's `realv`."""
    return 1 if has_item_lanes(device) else LINE_BYTES // dtype.itemsize


def read(package: str, name: str) -> str:
    """A source file of a package, marked so that a compiler's messages give its own name and lines."""
    return f'#line 1 "{name}"\n{files(package).joinpath(name).read_text(encoding="utf-8")}\n'


def vector_math(dtype: DType) -> str:
    """The text to put before a source that calls the functions of `_vector_math.h`."""
    macros = {
        name: f"REAL({getattr(_series, name)!r})"
        for name in ("LN2_HIGH", "LN2_LOW", "ERF_PIVOT", "ERF_LIMIT")
    }
    for name in ("EXP", "LOG", "ERF", "SINE"):
        series = getattr(_series, name)
        macros[f"{name}_SERIES(x)"] = _horner(series.single if dtype == np.float32 else series.double)
    defines = "".join(f"#define {name} {text}\n" for name, text in macros.items())
    return defines + read("kernelzoo", "_vector_math.h")


def build(device: Device, dtype: DType, source: str, **constants: int) -> Any:
    """Compile a source after the prelude, with each constant as a macro."""
    macros = {"REAL_BYTES": dtype.itemsize, "LANES": lanes(device, dtype), **constants}
    options = [f"-D{name}={int(value)}" for name, value in macros.items()]
    return device.build(read("kernelzoo", "_prelude.h") + source, options)


def _horner(coefficients: tuple[float, ...]) -> str:
    first, *rest = coefficients
    return f"(REAL({first!r}) + (x) * {_horner(tuple(rest))})" if rest else f"REAL({first!r})"
