"""The spherical harmonic transform and its inverse, with the default truncation."""

import math
from typing import Any

import numpy as np

from kernelwatch import Cost

from ..common import DTYPES, presets
from . import references
from .base import Layer
from .references import Results, Values


class _Transform(Layer):
    params = (["cpu/numpy", "cpu/numba", "cuda/cupy"], DTYPES, ["12x24_b2", "180x360_b8", "360x720"])
    presets = presets(default=["180x360_b8"], large=["180x360_b8", "360x720"])
    version = "1"
    tags = ["sphere"]
    # In float64 the tables' recurrence is the larger error, and the reference has one of its own.
    tolerances = {"float32": 32, "float64": 4096}

    def field(self, name: str) -> Any:
        return self.normal(name, (self.size.batch, *self.size.source))

    def coefficients(self, name: str) -> Any:
        degrees = references.degrees_of(self.size.source)
        shape = (self.size.batch, degrees, degrees)
        return self.input(name, lambda rng: np.tril(rng.normal(size=shape) + 1j * rng.normal(size=shape)))

    def bind(self, module: Any, x: Any, grad_y: Any) -> tuple[Any, Any]:
        layer = module.prepare(self.variant, self.device, x, self.output("y", grad_y.shape, grad_y.dtype))
        return layer, layer.prepare_backward(grad_y, self.gradient("x", x))

    def cost(self) -> Cost:
        (rows, columns), degrees = self.size.source, references.degrees_of(self.size.source)
        # The usual count for a real FFT, and the Legendre sums over the triangle and one hemisphere.
        flops = 2.5 * rows * columns * math.log2(columns) + degrees * (degrees + 1) * rows
        moved = self.size.batch * (rows * columns + 2 * degrees**2) * self.dtype.itemsize
        tables = 2 * degrees**2 * rows * self.dtype.itemsize
        return Cost(flops=self.size.batch * flops, bytes=moved, memory=4 * moved + tables)


class Sht(_Transform):
    def prepare(self) -> tuple[Any, Any]:
        return self.bind(self.require("kernelzoo.sphere.sht"), self.field("x"), self.coefficients("grad_y"))

    def reference_backward(self, **inputs: Values) -> Results:
        return references.sht(**inputs)


class Isht(_Transform):
    def prepare(self) -> tuple[Any, Any]:
        return self.bind(self.require("kernelzoo.sphere.isht"), self.coefficients("x"), self.field("grad_y"))

    def reference_backward(self, **inputs: Values) -> Results:
        return references.isht(grid=self.size.source, **inputs)
