"""The spherical harmonic transform and its inverse.

Each pass of each is an analysis (an FFT along the rows, then a sum over them with Legendre functions) or a
synthesis (the reverse). The four differ only in the factors of their tables.
"""

from itertools import permutations
from typing import Any

import numpy as np

from kernelzoo import _arguments
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere import Layer, _checks
from kernelzoo.sphere._grids import make_grid
from kernelzoo.sphere._harmonics.tables import NORMS, Table, resolve_degrees

VARIANTS = ("cpu/numpy", "cpu/numba", "cuda/cupy")


def prepare_layer(variant: str, device: Device, x: Array, y: Array, inverse: bool, **settings: Any) -> Layer:
    _arguments.check_variant("isht" if inverse else "sht", variant, device, VARIANTS)
    table = _check(x, y, inverse, **settings)
    if variant == "numba":
        from kernelzoo.sphere._harmonics.numba import Transforms
    else:
        from kernelzoo.sphere._harmonics.array import Transforms  # type: ignore[assignment]
    transforms = Transforms(device, table, (y if inverse else x).dtype)
    analysis, synthesis = transforms.bind_analysis, transforms.bind_synthesis

    def prepare_backward(grad_y: Array, grad_x: Array) -> Launch:
        _arguments.check_matching(y.shape, y.dtype, grad_y=grad_y)
        _arguments.check_matching(x.shape, x.dtype, grad_x=grad_x)
        _arguments.check_outputs({"grad_x": grad_x}, {"grad_y": grad_y})
        return (analysis if inverse else synthesis)(table.adjoint(), grad_y, grad_x)

    return Layer((synthesis if inverse else analysis)(table, x, y), prepare_backward)


def _check(
    x: Array, y: Array, inverse: bool, grid: str, norm: str, csphase: bool, lmax: int | None, mmax: int | None
) -> Table:
    """The table of the forward pass."""
    (field_name, field), (name, coefficients) = (("y", y), ("x", x)) if inverse else (("x", x), ("y", y))
    _arguments.check_dtype(field_name, field, ("float32", "float64"))
    _check_axes(x=x, y=y)
    _arguments.check_matching(field.shape, field.dtype, **{field_name: field})
    _checks.check_rows(field_name, field)
    _checks.check_choice("norm", norm, NORMS)
    _checks.check_flag("csphase", csphase)
    degrees = resolve_degrees(field_name, field.shape, grid, lmax, mmax)
    shape, dtype = (*field.shape[:-2], degrees, degrees), np.result_type(field.dtype, np.complex64)
    _arguments.check_matching(shape, dtype, **{name: coefficients})
    _arguments.check_outputs({"y": y}, {"x": x})
    return Table(make_grid("grid", grid, field.shape), degrees, norm, csphase, inverse)


def _check_axes(**arrays: Array) -> None:
    for name, array in arrays.items():
        _arguments.check_dimensions(name, array, max(2, len(array.shape)))
    for (name, array), (other_name, other) in permutations(arrays.items()):
        if len(array.shape) > len(other.shape):
            raise ValueError(
                f"{name} has shape {array.shape} and {other_name} has shape {other.shape}; "
                "they must have the same leading axes"
            )
