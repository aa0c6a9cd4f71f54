"""The keys of a file, and the values that each may take."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, WrapValidator
from pydantic_core import PydanticCustomError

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
Number = Annotated[float, Field(ge=-1e30, le=1e30, allow_inf_nan=False), BeforeValidator(_number)]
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

    lb: Number = 0
    ub: Number = 0
    step: Number = 1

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


def _by_shape(union: Any) -> WrapValidator:
    """Validates `value | list | range` by the input's shape: a fault is then reported once, at its key."""
    adapter = cache(lambda index: TypeAdapter(get_args(union)[index]))

    def validate(value: object, _: object) -> object:
        is_range = isinstance(value, dict) and len(get_args(union)) == 3
        return adapter(2 if is_range else int(isinstance(value, list))).validate_python(value)

    return WrapValidator(validate)


Items = Annotated[list[T], Field(min_length=1)]
_Integers = Integer | Items[Integer] | IntegerRange
_Numbers = Number | Items[Number] | Range
IntegerAxis = Annotated[_Integers, _by_shape(_Integers)]
NumberAxis = Annotated[_Numbers, _by_shape(_Numbers)]
Integers = Annotated[Integer | Items[Integer], _by_shape(Integer | Items[Integer])]
Numbers = Annotated[Number | Items[Number], _by_shape(Number | Items[Number])]
Flags = Annotated[bool | Items[bool], _by_shape(bool | Items[bool])]
Texts = Annotated[Text | Items[Text], _by_shape(Text | Items[Text])]
Types = Annotated[TypeName | Items[TypeName], _by_shape(TypeName | Items[TypeName])]
Storages = Annotated[Storage | Items[Storage], _by_shape(Storage | Items[Storage])]
Tags = Annotated[Tag | Items[Tag], _by_shape(Tag | Items[Tag])]
Lengths = Annotated[Length | Items[Length], _by_shape(Length | Items[Length])]
ProductType = Literal["cartesian", "simple"]
ProductTypes = Annotated[ProductType | Items[ProductType], _by_shape(ProductType | Items[ProductType])]
MatrixName = Literal["A", "B", "C"]
MatrixNames = Annotated[MatrixName | Items[MatrixName], _by_shape(MatrixName | Items[MatrixName])]


class Parameters(_Model):
    """Those of all operations. An unknown one is kept, because its list still counts as variants."""

    model_config = ConfigDict(extra="allow")

    alpha: Numbers | None = None
    alpha_type: Types | None = None
    beta: Numbers | None = None
    beta_type: Types | None = None
    bias_dim: Texts | None = None
    bias_type: Types | None = None
    matrix_type: Types | None = None
    scale_factor: Numbers | None = None
    scale_factor_len: Lengths | None = None
    scale_factor_type: Types | None = None
    is_power_of_2: Flags | None = None
    zero_point: Numbers | None = None
    zero_point_len: Lengths | None = None
    zero_point_type: Types | None = None
    a_quant_sf_len: Lengths | None = None
    a_quant_sf_type: Types | None = None
    a_quant_zp_len: Lengths | None = None
    a_quant_zp_type: Types | None = None
    group_size: Integers | None = None
    a_scale_len: Lengths | None = None
    a_scale_type: Types | None = None
    b_scale_len: Lengths | None = None
    b_scale_type: Types | None = None


class OperationEntry(_Model):
    type: OperationType
    params: Annotated[Parameters, BeforeValidator(_empty_map, json_schema_input_type=Parameters | None)] = (
        Parameters()
    )


class OperationBlock(_Model):
    cartesian: bool = False
    operations: list[OperationEntry] | None = None


class FillValue(_Model):
    lb: Number = -5
    ub: Number = 5
    dist: Literal["uniform", "normal"] = "uniform"
    force_int_distribution: bool = True


class FillPattern(_Model):
    type: Literal["static", "sequence", "linear", "modulo"] = "static"
    apply_matrix: MatrixNames = ["A", "B", "C"]
    values: Numbers | None = None
    lb: Number = 0
    ub: Number = 1000
    step: Number = 1
    multiplier: Number = 1
    offset: Number = 0


FillPatterns = Annotated[FillPattern | Items[FillPattern], _by_shape(FillPattern | Items[FillPattern])]


class Tolerances(_Model):
    relative: Multiplier | None = None
    absolute: Multiplier | None = None


class Entry(_Model):
    name: Text = ""
    a_type: Types
    b_type: Types
    c_type: Types
    acc_type: Types
    storage_format: Storages
    m: IntegerAxis
    n: IntegerAxis
    k: IntegerAxis
    lda: IntegerAxis = -1
    ldb: IntegerAxis = -1
    ldc: IntegerAxis = -1
    alpha: NumberAxis
    beta: NumberAxis
    transA: Flags = False
    transB: Flags = False
    mtagA: Tags = "none"
    mtagB: Tags = "none"
    group_size: IntegerAxis = 1
    product_type: ProductTypes = "cartesian"
    fill_value: FillValue | None = None
    fill_pattern: FillPatterns | None = None
    tolerances: Tolerances | None = None
    pre_operations: OperationBlock | None = None
    post_operations: OperationBlock | None = None


class GemmFile(_Model):
    """A GEMM suite in the benchmark format of AOCL-DLP."""

    gemm_tests: list[Entry] = []
    batch_gemm_tests: list[Entry] = []


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]
