"""The rule by which a GEMM is right: every element is the rounding of a value within its limit."""

import math
from collections.abc import Mapping
from typing import Any

import ml_dtypes
import numpy as np

from kernelwatch import WrongResultError
from kernelwatch.gemm import GemmSpec

from .reference import Reference, compute_reference
from .values import Values, convert, dtype_of, is_integer, lines_of, matrices_of, range_of


def reference_for(spec: GemmSpec, inputs: Mapping[str, Values], has_the_files_fill: bool) -> Reference:
    repeats = any(fill.pattern or fill.lb == fill.ub for fill in spec.fills[:2])
    with np.errstate(all="ignore"):
        reference = compute_reference(spec, inputs, is_random=not (repeats and has_the_files_fill))
    real = "f64" if spec.c_type == "f64" else "f32"
    if not np.abs(reference.values).max() + reference.limits.max() < range_of(real)[1]:
        raise NotImplementedError(f"these values overflow {real}")
    return reference


def error_of(spec: GemmSpec, buffer: Values, reference: Reference) -> float:
    """The largest difference over the largest true value, or WrongResultError. Integers give 0."""
    storage = spec.storages[2]
    padding = lines_of(buffer, storage, spec.batch, spec.c_type).view(np.uint8)[
        :, :, storage.length * buffer.itemsize :
    ]
    if padding.size and not 0 < padding.min() == padding.max():  # it starts as one byte, repeated
        raise WrongResultError("c is wrong: the padding between its lines was written", math.inf)
    matrices = matrices_of(buffer, storage, spec.batch, spec.c_type)
    if (missing := np.isnan(matrices)).any():
        first = _position(spec, ..., int(missing.argmax()))
        raise WrongResultError(
            f"c is wrong: {missing.sum()} of {missing.size} elements unwritten or NaN, first at {first}",
            math.inf,
        )

    result, true = matrices[reference.index], reference.values
    wrong = (result < convert(true - reference.limits, spec.c_type)) | (
        result > convert(true + reference.limits, spec.c_type)
    )
    rule = ""
    if not wrong.any() and spec.tolerances and not is_integer(spec.c_type):
        wrong, rule = _beyond_the_files_tolerances(spec, result, true), ", by the file's tolerances"
    if is_integer(spec.c_type) and not wrong.any():
        return 0.0
    # A result too large for fp16 is rightly infinite.
    differences = np.where(np.isinf(result) & ~wrong, 0, np.abs(result.astype(float) - true))
    largest, scale = float(differences.max()), float(np.abs(true).max())
    error = largest / scale if scale else (math.inf if wrong.any() else 0.0)
    if wrong.any():
        worst = int(np.where(wrong, differences, -1).argmax())
        expected = convert(true, spec.c_type).flat[worst]
        where = _position(spec, reference.index, worst)
        detail = f"{result.flat[worst]!s} at {where} should be {expected!s}{rule} ({wrong.sum()} such)"
        raise WrongResultError(f"c is wrong: {detail}", error)
    return error


def _beyond_the_files_tolerances(spec: GemmSpec, result: Values, true: Values) -> Values:
    assert spec.tolerances
    unit = epsilon_of(spec.precision) * (math.sqrt(spec.k) if spec.precision == "fp16" else spec.k)
    relative, absolute = (multiplier * unit for multiplier in spec.tolerances)
    x, y = result.astype(float), convert(true, spec.c_type).astype(float)
    with np.errstate(invalid="ignore"):  # of two infinities, which are equal
        beyond: Values = np.abs(x - y) > np.maximum(absolute, relative * np.maximum(np.abs(x), np.abs(y)))
    return beyond


def epsilon_of(name: str) -> float:
    return 0.0 if is_integer(name) else float(ml_dtypes.finfo(dtype_of(name)).eps)  # type: ignore[no-untyped-call]


def _position(spec: GemmSpec, index: Any, flat: int) -> list[int]:
    whole = (spec.batch, spec.m, spec.n)
    position = np.unravel_index(flat, whole) if index is ... else [axis[flat] for axis in index]
    return [int(each) for each in (position[1:] if spec.batch == 1 else position)]
