"""Discrete-continuous (DISCO) convolution, with the harmonic basis."""

import math

from kernelzoo import _arguments
from kernelzoo.device import Array, Device
from kernelzoo.sphere import Layer, _checks
from kernelzoo.sphere._convolution import Convolution
from kernelzoo.sphere._filters import NORM_MODES, filter_table
from kernelzoo.sphere._grids import make_grid
from kernelzoo.sphere._neighbourhoods import find_neighbourhoods
from kernelzoo.sphere._steps import open_steps

__all__ = ["prepare"]


def prepare(
    variant: str,
    device: Device,
    x: Array,
    weight: Array,
    bias: Array,
    y: Array,
    *,
    kernel_shape: tuple[int, int] = (3, 3),
    theta_cutoff: float | None = None,
    groups: int = 1,
    grid_in: str = "equiangular",
    grid_out: str = "equiangular",
    basis_norm_mode: str = "mean",
    fused: bool = False,
) -> Layer:
    """Convolve `x` (batch, inputs, rows, columns) into `y`, whose columns divide those of `x`.

    `weight` is (outputs, inputs / groups, basis functions). A fused layer keeps no filtered copy of `x`.
    The layer's `prepare_backward` takes `grad_y, grad_x, grad_weight, grad_bias`.
    """
    _arguments.check_variant("disco", variant, device, _arguments.USUAL_VARIANTS)
    _checks.check_fields(x=x, y=y)
    _checks.check_columns_divide("y", y, "x", x)
    _checks.check_divides("groups", groups, x=x.shape[1], y=y.shape[1])
    if not isinstance(kernel_shape, tuple | list) or len(kernel_shape) != 2:
        raise ValueError(f"kernel_shape is {kernel_shape!r}; expected a pair, such as (3, 3)")
    for axis, count in enumerate(kernel_shape):
        _checks.check_count(f"kernel_shape[{axis}]", count)
    _checks.check_choice("basis_norm_mode", basis_norm_mode, NORM_MODES)
    _checks.check_flag("fused", fused)
    outputs = y.shape[1]
    _arguments.check_matching(
        (outputs, x.shape[1] // groups, math.prod(kernel_shape)), x.dtype, weight=weight
    )
    _arguments.check_matching((outputs,), x.dtype, bias=bias)
    _arguments.check_outputs({"y": y}, {"x": x, "weight": weight, "bias": bias}, in_place=["x"])

    source, target = make_grid("grid_in", grid_in, x.shape), make_grid("grid_out", grid_out, y.shape)
    near = find_neighbourhoods(source, target, theta_cutoff)
    table = filter_table(near, source, kernel_shape, basis_norm_mode)
    steps = open_steps(variant, device, x.dtype)
    convolution = Convolution(steps, near.pattern, table, x, weight, bias, y, groups, fused)
    return Layer(convolution.prepare_forward(), convolution.prepare_backward)
