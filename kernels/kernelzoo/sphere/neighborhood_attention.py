"""Attention of each point to those within a cutoff, weighted by the grid's quadrature."""

from collections.abc import Mapping

from kernelzoo import _arguments
from kernelzoo.device import Array, Device
from kernelzoo.sphere import Layer, _attention, _checks
from kernelzoo.sphere._grids import make_grid
from kernelzoo.sphere._neighbourhoods import find_neighbourhoods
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
    theta_cutoff: float | None = None,
    num_heads: int = 1,
    grid_in: str = "equiangular",
    grid_out: str = "equiangular",
) -> Layer:
    """Like `attention.prepare`, but either grid's columns may be a multiple of the other's."""
    _arguments.check_variant("neighborhood_attention", variant, device, _arguments.USUAL_VARIANTS)
    _attention.check_arguments(query, key, value, parameters, y, num_heads)
    if query.shape[3] <= key.shape[3]:
        _checks.check_columns_divide("query", query, "key", key)
    else:
        _checks.check_columns_divide("key", key, "query", query)
    source, target = make_grid("grid_in", grid_in, key.shape), make_grid("grid_out", grid_out, y.shape)
    pattern = find_neighbourhoods(source, target, theta_cutoff).pattern
    steps, inputs = open_steps(variant, device, y.dtype), {"q": query, "k": key, "v": value}
    attention = _attention.Attention(steps, pattern, source, inputs, dict(parameters), y, num_heads)
    return Layer(attention.prepare_forward(), attention.prepare_backward)
