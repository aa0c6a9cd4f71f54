"""DISCO convolution, with the 3x3 harmonic basis."""

import math
from collections.abc import Iterable
from typing import Any

from kernelwatch import Cost

from ..common import DEVICES, FINITE_PROBES
from . import references
from .base import STORAGE_DTYPES, Layer, storage_presets
from .references import Results, Values
from .sizes import Size

_FUNCTIONS = 9
_PRODUCTION = {
    "721x1440_to360x720_c65_o780_g65_tc0.02772": ["encoder", "grouped"],
    "721x1440_to360x720_c12_o48_g12_tc0.02772": ["aux_encoder", "grouped"],
    "721x1440_c780_o65_g65_tc0.02772": ["decoder", "grouped", "spatial_first_dgrad"],
    "360x720_c828_tc0.02772": ["local_conv"],
}
_PUBLISHED = [
    f"{grids}_c{channels}_tc{cutoff}"
    for grids in ("180x360", "360x720", "360x720_to180x360")
    for channels in (64, 256)
    for cutoff in (0.017, 0.03)
]
_SMALL = ["8x16_to4x8_c2_o12_g2_tc0.9"]
_DEFAULT = ["90x180_c16_tc0.06", "90x180_c16_tc0.06_fused"]
_LARGE = [size + fused for size in (*_PUBLISHED, *_PRODUCTION) for fused in ("", "_fused")]


class Disco(Layer):
    params = (DEVICES, STORAGE_DTYPES, [*_SMALL, *_DEFAULT, *_LARGE])
    presets = storage_presets(default=_DEFAULT, large=_LARGE)
    version = "1"
    tags = ["sphere"]
    probes = FINITE_PROBES  # the reference's FFT spreads a NaN beyond its neighbourhood, along whole rows
    # A 16-bit result is rounded once, by at most half an epsilon; a sum kept in 16 bits would not pass.
    tolerances = {"float32": 128, "float64": 1024, "float16": 0.6, "bfloat16": 0.55}

    @classmethod
    def tags_of(cls, device: str, dtype: str, size: str) -> Iterable[str]:
        parsed, role = Size.parse(size), _PRODUCTION.get(size.removesuffix("_fused"))
        yield from super().tags_of(device, dtype, size)
        yield from (
            ["production", *role] if role else ["self" if parsed.source == parsed.target else "downsample"]
        )
        conditions = {
            "large_channels": parsed.channels // parsed.groups >= 256,
            "fused": parsed.fused,
            "fp16": role and dtype == "float16",
        }
        yield from (tag for tag, holds in conditions.items() if holds)

    def prepare(self) -> tuple[Any, Any]:
        disco, size = self.require("kernelzoo.sphere.disco"), self.size
        terms = (size.channels // size.groups, _FUNCTIONS)
        inputs = {
            "x": self.normal("x", (size.batch, size.channels, *size.source)),
            "weight": self.normal("weight", (size.outputs, *terms), math.prod(terms) ** -0.5),
            "bias": self.normal("bias", (size.outputs,), 0.1),
        }
        grad_y = self.normal("grad_y", (size.batch, size.outputs, *size.target))
        settings = {"theta_cutoff": size.cutoff, "groups": size.groups, "fused": size.fused}
        layer = disco.prepare(
            self.variant, self.device, **inputs, y=self.output("y", grad_y.shape), **settings
        )
        return layer, layer.prepare_backward(grad_y, *(self.gradient(*entry) for entry in inputs.items()))

    def reference_backward(self, **inputs: Values) -> Results:
        return references.disco(target=self.size.target, cutoff=self._cutoff, **inputs)

    def cost(self) -> Cost:
        return self._cost(products=1)

    def cost_backward(self) -> Cost:
        return self._cost(products=2)

    def _cost(self, products: int) -> Cost:
        size, points = self.size, math.prod(self.size.target)
        filtering = references.neighbours(size.source, size.target, self._cutoff)
        mixing = products * points * size.outputs // size.groups
        fields = size.batch * (size.channels * math.prod(size.source) + size.outputs * points)
        kept = 0 if size.fused else size.batch * size.channels * _FUNCTIONS * points
        return Cost(
            flops=2 * size.batch * size.channels * _FUNCTIONS * (filtering + mixing),
            bytes=fields * self.dtype.itemsize,
            memory=2 * fields * self.dtype.itemsize,
            scratch=(2 * fields + kept) * max(4, self.dtype.itemsize),
        )

    @property
    def _cutoff(self) -> float:
        return self.size.cutoff or math.pi / (self.size.target[0] - 1)
