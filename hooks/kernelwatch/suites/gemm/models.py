"""The keys of a file, and the values that each may take."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, GetPydanticSchema, TypeAdapter
from pydantic_core import PydanticCustomError, core_schema

T = TypeVar("T")


def _number(value: object) -> object:
    if isinstance(value, bool):
        raise PydanticCustomError("number_type", "Input should be a number")
    if isinstance(value, str):  # quoted, or like 1e3, which YAML 1.1 takes for text
        with suppress(ValueError):
            return float(value)
    return value


def _text(value: object) -> object:
    return value if isinstance(value, list | dict) else str(value)


def _empty_map(value: object) -> object:
    return {} if value is None else value


Integer = Annotated[int, Field(ge=-(2**31), lt=2**31), BeforeValidator(_number)]
FiniteNumber = Annotated[float, Field(ge=-1e30, le=1e30, allow_inf_nan=False), BeforeValidator(_number)]
Multiplier = Annotated[float, Field(ge=0, le=500_000, allow_inf_nan=False), BeforeValidator(_number)]
Text = Annotated[str, BeforeValidator(_text, json_schema_input_type=str | float)]

TypeName = Literal[
    "f32", "f64", "bf16", "fp16", "s8", "s16", "s32", "u8", "u16", "u32", "s4", "u4",
    "int8", "int16", "int32", "uint8", "uint16", "uint32",
]  # fmt: skip
Storage = Literal["row-major", "row_major", "ROW_MAJOR", "column-major", "column_major", "COLUMN_MAJOR"]
Tag = Literal["none", "pack", "reorder"]
OperationType = Literal[
    "Elementwise-RELU", "Elementwise-PRELU", "Elementwise-GELU-TANH", "Elementwise-GELU-ERF",
    "Elementwise-SWISH", "Elementwise-TANH", "Elementwise-SIGMOID", "Elementwise-MISH", "Elementwise-CLIP",
    "Bias", "Scale", "Matrix-Add", "Matrix-Mul", "A_Quant", "WOQ", "GroupScale",
]  # fmt: skip
Length = Annotated[
    Literal["1", "m", "n"], BeforeValidator(_text, json_schema_input_type=Literal[1, "1", "m", "n"])
]


class _Model(BaseModel):
    model_config = ConfigDict(extra="ignore", frozen=True)


class Range(_Model):
    """lb, lb + step, ... up to the first value that reaches ub."""

    lb: FiniteNumber = 0
    ub: FiniteNumber = 0
    step: FiniteNumber = 1

    @property
    def count(self) -> int:
        lb, ub, step = self._as_written()
        return max(0, math.ceil((ub - lb) / step) + 1) if step else 0

    def values(self) -> Iterator[float]:
        lb, _, step = self._as_written()
        return (type(self.lb + self.step)(lb + index * step) for index in range(self.count))

    def _as_written(self) -> tuple[Fraction, ...]:
        """In decimal, so that three steps of 0.1 land on 0.3."""
        return tuple(Fraction(repr(value)) for value in (self.lb, self.ub, self.step))


class IntegerRange(Range):
    lb: Integer = 0
    ub: Integer = 0
    step: Integer = 1


def _by_shape(union: Any, schema_of: Any) -> core_schema.CoreSchema:
    """Validates `value | list | range` by the input's shape: a fault is then reported once, at its key."""
    members = get_args(union)
    adapter = cache(lambda index: TypeAdapter(members[index]))

    def validate(value: object, _: object) -> object:
        is_range = isinstance(value, dict) and len(members) == 3
        return adapter(2 if is_range else int(isinstance(value, list))).validate_python(value)

    return core_schema.no_info_wrap_validator_function(validate, schema_of(union))


Items = Annotated[list[T], Field(min_length=1)]
OneOrMore = Annotated[T | Items[T], GetPydanticSchema(_by_shape)]
IntegerAxis = Annotated[Integer | Items[Integer] | IntegerRange, GetPydanticSchema(_by_shape)]
NumberAxis = Annotated[FiniteNumber | Items[FiniteNumber] | Range, GetPydanticSchema(_by_shape)]


class Parameters(_Model):
    """Those of all operations. An unknown one is kept, because its list still counts as variants."""

    model_config = ConfigDict(extra="allow")

    alpha: OneOrMore[FiniteNumber] | None = None
    alpha_type: OneOrMore[TypeName] | None = None
    beta: OneOrMore[FiniteNumber] | None = None
    beta_type: OneOrMore[TypeName] | None = None
    bias_dim: OneOrMore[Text] | None = None
    bias_type: OneOrMore[TypeName] | None = None
    matrix_type: OneOrMore[TypeName] | None = None
    scale_factor: OneOrMore[FiniteNumber] | None = None
    scale_factor_len: OneOrMore[Length] | None = None
    scale_factor_type: OneOrMore[TypeName] | None = None
    is_power_of_2: OneOrMore[bool] | None = None
    zero_point: OneOrMore[FiniteNumber] | None = None
    zero_point_len: OneOrMore[Length] | None = None
    zero_point_type: OneOrMore[TypeName] | None = None
    a_quant_sf_len: OneOrMore[Length] | None = None
    a_quant_sf_type: OneOrMore[TypeName] | None = None
    a_quant_zp_len: OneOrMore[Length] | None = None
    a_quant_zp_type: OneOrMore[TypeName] | None = None
    group_size: OneOrMore[Integer] | None = None
    a_scale_len: OneOrMore[Length] | None = None
    a_scale_type: OneOrMore[TypeName] | None = None
    b_scale_len: OneOrMore[Length] | None = None
    b_scale_type: OneOrMore[TypeName] | None = None


class OperationEntry(_Model):
    type: OperationType
    params: Annotated[Parameters, BeforeValidator(_empty_map, json_schema_input_type=Parameters | None)] = (
        Parameters()
    )


class OperationBlock(_Model):
    cartesian: bool = False
    operations: list[OperationEntry] | None = None


class FillValue(_Model):
    lb: FiniteNumber = -5
    ub: FiniteNumber = 5
    dist: Literal["uniform", "normal"] = "uniform"
    force_int_distribution: bool = True


class FillPattern(_Model):
    type: Literal["static", "sequence", "linear", "modulo"] = "static"
    apply_matrix: OneOrMore[Literal["A", "B", "C"]] = ["A", "B", "C"]
    values: OneOrMore[FiniteNumber] | None = None
    lb: FiniteNumber = 0
    ub: FiniteNumber = 1000
    step: FiniteNumber = 1
    multiplier: FiniteNumber = 1
    offset: FiniteNumber = 0


class Tolerances(_Model):
    relative: Multiplier | None = None
    absolute: Multiplier | None = None


class Entry(_Model):
    name: Text = ""
    a_type: OneOrMore[TypeName]
    b_type: OneOrMore[TypeName]
    c_type: OneOrMore[TypeName]
    acc_type: OneOrMore[TypeName]
    storage_format: OneOrMore[Storage]
    m: IntegerAxis
    n: IntegerAxis
    k: IntegerAxis
    lda: IntegerAxis = -1
    ldb: IntegerAxis = -1
    ldc: IntegerAxis = -1
    alpha: NumberAxis
    beta: NumberAxis
    transA: OneOrMore[bool] = False
    transB: OneOrMore[bool] = False
    mtagA: OneOrMore[Tag] = "none"
    mtagB: OneOrMore[Tag] = "none"
    group_size: IntegerAxis = 1
    product_type: OneOrMore[Literal["cartesian", "simple"]] = "cartesian"
    fill_value: FillValue | None = None
    fill_pattern: OneOrMore[FillPattern] | None = None
    tolerances: Tolerances | None = None
    pre_operations: OperationBlock | None = None
    post_operations: OperationBlock | None = None


class GemmFile(_Model):
    """A GEMM suite in the benchmark format of AOCL-DLP."""

    gemm_tests: list[Entry] = []
    batch_gemm_tests: list[Entry] = []


def as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
