"""Attention of every point to every point, weighted by the grid's quadrature."""

from collections.abc import Mapping

from kernelzoo import _arguments
from kernelzoo.device import Array, Device
from kernelzoo.sphere import Layer, _attention, _checks
from kernelzoo.sphere._grids import make_grid
from kernelzoo.sphere._steps import open_steps

__all__ = ["prepare"]


def prepare(
    variant: str,
    device: Device,
    query: Array,
    key: Array,
    value: Array,
    parameters: Mapping[str, Array],
    y: Array,
    *,
    num_heads: int = 1,
    grid_in: str = "equiangular",
    grid_out: str = "equiangular",
) -> Layer:
    """Fields are (batch, channels, rows, columns). `query` and `y` lie on the output grid.

    `parameters` has `q_weights` (outputs, inputs) and `q_bias`, and likewise for `k`, `v` and `proj`.
    The layer's `prepare_backward` takes `grad_y, grad_query, grad_key, grad_value, grad_parameters`.
    One array may have several roles, as a field or a parameter; as a gradient it then gets their sum.
    """
    _arguments.check_variant("attention", variant, device, _arguments.USUAL_VARIANTS)
    _attention.check_arguments(query, key, value, parameters, y, num_heads)
    _checks.check_columns_divide("query", query, "key", key)
    source, _ = make_grid("grid_in", grid_in, key.shape), make_grid("grid_out", grid_out, y.shape)
    steps, inputs = open_steps(variant, device, y.dtype), {"q": query, "k": key, "v": value}
    attention = _attention.Attention(steps, None, source, inputs, dict(parameters), y, num_heads)
    return Layer(attention.prepare_forward(), attention.prepare_backward)
