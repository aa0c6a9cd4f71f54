"""Global and neighbourhood attention. Between two grids, one array is both the key and the value."""

import math
from collections.abc import Iterable
from typing import Any

from kernelwatch import Cost

from ..common import DEVICES, FINITE_PROBES
from . import references
from .base import STORAGE_DTYPES, Layer, storage_presets
from .references import Results, Values
from .sizes import Size

_PUBLISHED = [
    f"{grids}_c64_tc{cutoff}"
    for grids in ("180x360", "360x720", "360x720_to180x360", "180x360_to360x720")
    for cutoff in (0.017, 0.03)
]


class _Attention(Layer):
    version = "1"
    kernel_module: str
    probes = FINITE_PROBES  # scores that are not finite in the dtype have no softmax
    # A 16-bit result is rounded once, by at most half an epsilon; a sum kept in 16 bits would not pass.
    tolerances = {"float32": 256, "float64": 1024, "float16": 0.6, "bfloat16": 0.55}

    @classmethod
    def tags_of(cls, device: str, dtype: str, size: str) -> Iterable[str]:
        parsed = Size.parse(size)
        return [*super().tags_of(device, dtype, size), "self" if parsed.source == parsed.target else "cross"]

    def prepare(self) -> tuple[Any, Any]:
        attention, size = self.require(self.kernel_module), self.size
        query = key = self.normal("query", (size.batch, size.channels, *size.target))
        grad_query = grad_key = self.gradient("query", query)
        if size.source != size.target:
            key = self.normal("key", (size.batch, size.channels, *size.source))
            grad_key = self.gradient("key", key)
        parameters = {}
        for name in ("q", "k", "v", "proj"):
            parameters[f"{name}_weights"] = self.normal(
                f"{name}_weights", (size.channels,) * 2, size.channels**-0.5
            )
            parameters[f"{name}_bias"] = self.normal(f"{name}_bias", (size.channels,), 0.1)
        settings = {"num_heads": size.heads} | ({"theta_cutoff": size.cutoff} if size.cutoff else {})
        y, grad_y = self.output("y", query.shape), self.normal("grad_y", query.shape)
        layer = attention.prepare(self.variant, self.device, query, key, key, parameters, y, **settings)
        gradients = {name: self.gradient(name, array) for name, array in parameters.items()}
        return layer, layer.prepare_backward(grad_y, grad_query, grad_key, grad_key, gradients)

    def reference_backward(self, **inputs: Values) -> Results:
        return references.attention(self.size.heads, self.size.cutoff, **inputs)

    def cost(self) -> Cost:
        return self._cost(products_a_pair=2, products_a_projection=1)

    def cost_backward(self) -> Cost:
        return self._cost(products_a_pair=5, products_a_projection=2)

    def _cost(self, products_a_pair: int, products_a_projection: int) -> Cost:
        size = self.size
        queries, keys, planes = math.prod(size.target), math.prod(size.source), size.batch * size.channels
        pairs = (
            references.neighbours(size.source, size.target, size.cutoff) if size.cutoff else queries * keys
        )
        projections = 2 * (queries + keys) * size.channels
        moved = planes * (2 * queries + (keys if size.source != size.target else 0)) * self.dtype.itemsize
        return Cost(
            flops=2 * planes * (products_a_pair * pairs + products_a_projection * projections),
            bytes=moved,
            memory=2 * moved,
            scratch=8 * planes * (queries + keys) * max(4, self.dtype.itemsize),
        )


class Attention(_Attention):
    params = (DEVICES, STORAGE_DTYPES, ["6x12_c4_h2", "24x48_c64", "45x90_c64", "180x360_c64"])
    presets = storage_presets(default=["24x48_c64"], large=["45x90_c64", "180x360_c64"])
    tags = ["sphere", "global"]
    kernel_module = "kernelzoo.sphere.attention"


class NeighborhoodAttention(_Attention):
    params = (DEVICES, STORAGE_DTYPES, ["4x8_to6x16_c4_h2_tc1.1", "90x180_c32_tc0.034", *_PUBLISHED])
    presets = storage_presets(default=["90x180_c32_tc0.034"], large=_PUBLISHED)
    tags = ["sphere", "attention", "neighborhood"]
    kernel_module = "kernelzoo.sphere.neighborhood_attention"
