"""The keys of an OpenCL suite."""

import math
from contextlib import suppress
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, RootModel, model_validator

SCALAR_DTYPES = {
    "int": "int32",
    "unsigned int": "uint32",
    "long": "int64",
    "unsigned long": "uint64",
    "float": "float32",
    "double": "float64",
}
DRIVERS_CHOICE = -1  # as the first local size


def _number(written: Any) -> Any:
    """Whole numbers stay exact, also beyond float64 and when written as `1e6` or `0x10`."""
    if not isinstance(written, str):
        return written
    for read in (int, lambda text: int(text, 0), float):
        with suppress(ValueError):
            value = read(written)
            is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
            return int(value) if is_whole else value
    return written


def _canonical_dtype(name: Any) -> Any:
    """NumPy has several names for each dtype."""
    if isinstance(name, str) and name.replace("_", "").isalnum():
        with suppress(TypeError, DeprecationWarning):
            return np.dtype(name).name
    return name


Count = Annotated[int, Field(ge=1, lt=2**62), BeforeValidator(_number)]
Number = Annotated[int | float, BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Dtype = Annotated[
    Literal[
        "float32", "float64", "float16", "complex64", "complex128", "bool",
        "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
    ],
    BeforeValidator(_canonical_dtype),
]  # fmt: skip
GlobalSize = Annotated[list[Count], Field(min_length=1, max_length=3)]
LocalSize = Annotated[
    list[Annotated[int, Field(ge=DRIVERS_CHOICE, lt=2**31), BeforeValidator(_number)]],
    Field(min_length=1, max_length=3),
]


class _Keys(BaseModel):
    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, coerce_numbers_to_str=True)


class Value(_Keys):
    method: Literal["constant", "random"] = "constant"
    value: Number | list[Number] = 0
    """The constant, or the range [low, high] of a random value."""

    @property
    def bounds(self) -> tuple[float, float] | None:
        is_range = self.method == "random" and isinstance(self.value, list) and len(self.value) == 2
        return (self.value[0], self.value[1]) if is_range else None  # type: ignore[index]


class Argument(_Keys):
    name: str | None = None
    """A label. By default `arg#` and the position."""
    type: Literal["array", "local", "int", "unsigned int", "long", "unsigned long", "float", "double"]
    dtype: Dtype = "float32"
    """Of an array, or of local memory."""
    shape: list[Count] | None = None
    """By default [1] for an array, and one element a work item for local memory."""
    value: Value = Value()

    @property
    def element(self) -> np.dtype[Any]:
        return np.dtype(SCALAR_DTYPES.get(self.type, self.dtype))

    @property
    def extents(self) -> tuple[int, ...]:
        return tuple(self.shape or [1]) if self.type == "array" else ()

    @property
    def space(self) -> str | None:
        """`array` or `local`, or None for a scalar."""
        return None if self.type in SCALAR_DTYPES else self.type

    @model_validator(mode="after")
    def _check_the_value(self) -> "Argument":
        if self.type == "local":
            return self
        constants = self.value.value
        if self.value.method == "constant" and isinstance(constants, list):
            if self.type != "array":
                raise ValueError("a scalar's constant is one number, not a list")
            if len(constants) not in (1, self.extents[-1]):
                raise ValueError(f"{len(constants)} constants do not fill a last axis of {self.extents[-1]}")
        if self.value.method == "constant":
            self._check_that_they_fit(constants if isinstance(constants, list) else [constants])
        elif self.value.bounds:
            low, high = self.value.bounds
            if not (low <= high and math.isfinite(high - low)):
                raise ValueError(f"the range [{low}, {high}] must be finite, and run from low to high")
            # An integer array stops short of its upper bound.
            is_open = self.type == "array" and self.element.kind in "biu" and low < high
            self._check_that_they_fit([math.trunc(low), math.ceil(high) - 1] if is_open else [low, high])
        return self

    def _check_that_they_fit(self, numbers: list[Any]) -> None:
        dtype = self.element
        for number in numbers:
            if dtype.kind in "fc":
                fits = not float(np.finfo(dtype).max) < abs(number) < math.inf  # infinity and NaN fit
            else:
                low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
                fits = isinstance(number, int) and low <= number <= high
            if not fits:
                raise ValueError(f"the value {number} does not fit {dtype if self.space else self.type}")


class Kernel(_Keys):
    name: str = Field(min_length=1)
    """The kernel function. Anything from a `/` on is only part of the result's name."""
    suffix: str = ""
    definition: str | Annotated[list[str], Field(min_length=1)] = ""
    """Compiler options. A list is a sweep."""
    global_work_size: GlobalSize | Annotated[list[GlobalSize], Field(min_length=1)]
    """A list of lists is a sweep."""
    local_work_size: LocalSize | Annotated[list[LocalSize], Field(min_length=1)]
    """A list of lists is a sweep. A first size of -1 leaves it to the driver."""
    args: list[Argument]
    reference: str | None = Field(None, pattern=r"^\w+(\.\w+)*[.:]\w+$")
    """`module:function`. It takes the arguments in order, and returns the outputs by name."""
    tolerance: NonNegative | None = None
    """The largest error, in epsilons of an output's dtype, relative to its largest value."""
    flops: NonNegative = 0
    """Of one launch."""
    bytes: NonNegative = 0
    """That one launch must move."""


class Timer(_Keys):
    prefix: str = ""
    repeat: Annotated[int, Field(ge=1, le=10**6), BeforeValidator(_number)] = 1
    """Launches that are queued back to back for one sample."""
    warmup: Annotated[int, Field(ge=0, le=10**6), BeforeValidator(_number)] = 0
    """The fewest untimed launches."""


class Suite(_Keys):
    suite_name: str
    kernel_file: str = Field(min_length=1)
    """Relative to this file's folder, or else to the working directory."""
    kernels: list[Kernel]
    timer: Timer = Timer()
    seed: Annotated[int, Field(ge=0), BeforeValidator(_number)] = 0


class OpenClFile(RootModel[list[Suite]]):
    """OpenCL suites for kernelwatch, a superset of oclk's format."""
