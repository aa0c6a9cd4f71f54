"""Drawing matrices and operands, laying them out in their buffers, and reading them back."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from kernelwatch.gemm import DTYPES, Fill, GemmSpec, Operand, Operation, StoredMatrix

Values = NDArray[Any]
Draw = Callable[[np.random.Generator], Values]

_PADDING_BYTE = 0xFF  # a NaN, or an integer other than zero: a kernel that reads it goes wrong
_FOUR_BITS = {"s4": (-8, 7), "u4": (0, 15)}
_LARGEST_FP16_FILL = 100.0


def dtype_of(name: str) -> np.dtype[Any]:
    return np.dtype(ml_dtypes.bfloat16 if name == "bf16" else DTYPES[name])


def is_integer(name: str) -> bool:
    return name[0] in "su"


def range_of(name: str) -> tuple[float, float]:
    if name in _FOUR_BITS:
        return _FOUR_BITS[name]
    info = np.iinfo(dtype_of(name)) if is_integer(name) else ml_dtypes.finfo(dtype_of(name))  # type: ignore[no-untyped-call]
    return float(info.min), float(info.max)


def convert(values: Values, name: str) -> Values:
    """To nearest, ties to even. Integers saturate."""
    if is_integer(name):
        values = np.clip(np.rint(values, dtype=np.float64), *range_of(name))
    with np.errstate(over="ignore"):
        return values.astype(dtype_of(name), copy=False)


def buffer_size(storage: StoredMatrix, batch: int, name: str) -> int:
    return math.ceil(batch * storage.lines * storage.stride / (2 if name in _FOUR_BITS else 1))


def lines_of(buffer: Values, storage: StoredMatrix, batch: int, name: str) -> Values:
    """As (batch, lines, stride), padding included."""
    if name in _FOUR_BITS:
        halves = np.stack([buffer.view(np.uint8) & 15, buffer.view(np.uint8) >> 4], axis=1).view(np.int8)
        buffer = halves.reshape(-1)[: batch * storage.lines * storage.stride]
        buffer = (buffer ^ 8) - 8 if name == "s4" else buffer
    return buffer.reshape(batch, storage.lines, storage.stride)


def matrices_of(buffer: Values, storage: StoredMatrix, batch: int, name: str) -> Values:
    """As (batch, rows, columns) of op(A), op(B) or C."""
    stored = lines_of(buffer, storage, batch, name)[:, :, : storage.length]
    return stored.swapaxes(1, 2) if storage.by_columns else stored


def matrix_draw(spec: GemmSpec, index: int) -> Draw:
    """For A, B or C. The first draw is the file's fill, and later ones are made to expose faults."""
    name, storage, fill = (
        (spec.a_type, spec.b_type, spec.c_type)[index],
        spec.storages[index],
        spec.fills[index],
    )
    # Large integers would only saturate a narrow result.
    may_fill_its_range = index < 2 and spec.c_type in ("s32", "f32", "bf16")
    fills = itertools.chain([fill], itertools.repeat(_revealing_fill(fill, name, may_fill_its_range)))
    return lambda rng: _buffer(_filled(rng, next(fills), name, storage, spec.batch), storage, name)


def _revealing_fill(fill: Fill, name: str, may_fill_its_range: bool) -> Fill:
    """The fill of later draws, since small whole numbers hide lost precision and saturating sums."""
    if is_integer(name) and may_fill_its_range:
        return Fill(*range_of(name))
    size = max(map(abs, fill.pattern or (fill.lb, fill.ub))) or Fill().ub
    size = math.ceil(size) if is_integer(name) else size
    return Fill(-size, size, whole=is_integer(name))


def _filled(rng: np.random.Generator, fill: Fill, name: str, storage: StoredMatrix, batch: int) -> Values:
    shape = (batch, storage.lines, storage.length)
    if fill.pattern:
        positions = np.arange(storage.lines)[:, None] * storage.stride + np.arange(storage.length)
        return np.broadcast_to(convert(np.array(fill.pattern), name)[positions % len(fill.pattern)], shape)
    bounds = (-_LARGEST_FP16_FILL, _LARGEST_FP16_FILL) if name == "fp16" else range_of(name)
    low, high = np.clip([fill.lb, fill.ub], *bounds).tolist()
    if fill.dist == "normal":
        return convert(rng.normal((low + high) / 2, (high - low) / 6, shape), name)
    if (fill.whole or is_integer(name)) and math.ceil(low) <= high and max(-low, high) < 2**62:
        narrowest = np.int16 if max(-low, high) < 2**15 else np.int64
        whole = rng.integers(math.ceil(low), math.floor(high), shape, narrowest, endpoint=True)
        return whole.astype(dtype_of(name))
    return convert(rng.uniform(low, high, shape), name)


def _buffer(values: Values, storage: StoredMatrix, name: str) -> Values:
    if storage.stride > storage.length:
        padded = np.empty((*values.shape[:2], storage.stride), values.dtype)
        padded.view(np.uint8).fill(_PADDING_BYTE)
        padded[:, :, : storage.length] = values
        values = padded
    flat = values.reshape(-1)
    if name not in _FOUR_BITS:
        return flat
    halves = np.pad(flat.view(np.uint8), (0, flat.size % 2))
    packed: Values = (halves[::2] & 15 | halves[1::2] << 4).view(flat.dtype)
    return packed


def group_size_of(operation: Operation, k: int) -> int:
    return min(operation.group_size or k, k)


def is_transposed(spec: GemmSpec, operation: Operation) -> bool:
    """The operands of a post-operation lie as C does."""
    return spec.column_major and not operation.changes_the_product


def operand_shape(spec: GemmSpec, operation: Operation, operand: Operand) -> tuple[int, int]:
    rows, columns = spec.m if "m" in operand.length else 1, spec.n if "n" in operand.length else 1
    if operation.kind == "group_scale":
        return math.ceil(spec.k / group_size_of(operation, spec.k)), rows * columns
    return (columns, rows) if is_transposed(spec, operation) else (rows, columns)


def operand_draw(operand: Operand, shape: tuple[int, int]) -> Draw:
    def draw(rng: np.random.Generator) -> Values:
        if operand.value is not None:
            return convert(np.full(shape, operand.value), operand.type)
        values = 2.0 ** rng.integers(0, 4, shape) if operand.powers_of_2 else rng.uniform(1, 15, shape)
        return convert(values, operand.type)

    return draw
