"""Dense linear algebra: one kernel bound by memory, one by arithmetic."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch import Benchmark, Cost, sampled

from .common import DEVICES, DTYPES, presets

Values = NDArray[np.float64]


class Triad(Benchmark):
    """STREAM's triad, a = b + scalar * c. The smallest size stays in the cache; the others do not."""

    params = (DEVICES, DTYPES, ["65536", "16777216", "268435456"])
    presets = presets(default=["65536", "16777216"], large=["268435456"])
    version = "1"
    tags = ["linalg", "bandwidth"]
    tolerance = 2  # two roundings, each of at most half an epsilon
    shares_process = True
    scalar = 3.0

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        triad = self.require("kernelzoo.linalg.triad")
        b = self.input("b", lambda rng: rng.uniform(-1, 1, self.shape))
        c = self.input("c", lambda rng: rng.uniform(-1, 1, self.shape))
        a = self.output("a", self.shape)
        self.launch = triad.prepare(self.variant, self.device, a, b, c, self.scalar)

    def time_triad(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, b: Values, c: Values) -> dict[str, Values]:
        return {"a": b + self.scalar * c}

    def cost(self) -> Cost:
        (n,) = self.shape
        return Cost(flops=2 * n, bytes=3 * n * self.dtype.itemsize)


class Gemm(Benchmark):
    """The product c = a @ b of row-major matrices. Sizes are m x n x k."""

    params = (DEVICES, DTYPES, ["256x256x256", "1024x1024x1024", "4096x4096x4096"])
    presets = presets(default=["256x256x256", "1024x1024x1024"], large=["4096x4096x4096"])
    version = "1"
    tags = ["linalg", "compute"]
    shares_references = True
    shares_process = True
    largest_whole_reference = 1024**3  # multiply-adds

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        gemm = self.require("kernelzoo.linalg.gemm")
        m, n, k = self.shape
        # Rounding errors add up like a random walk. Inputs cut to TF32's 10 bits give over 2,000 epsilons.
        self.tolerance = 2 * math.sqrt(k)
        a = self.input("a", lambda rng: rng.uniform(-1, 1, (m, k)))
        b = self.input("b", lambda rng: rng.uniform(-1, 1, (k, n)))
        c = self.output("c", (m, n))
        self.launch = gemm.prepare(self.variant, self.device, a, b, c)

    def time_gemm(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, a: Values, b: Values) -> dict[str, Any]:
        if math.prod(self.shape) <= self.largest_whole_reference:
            return {"c": a @ b}
        return {"c": sampled(self.shape[:2], lambda rows, columns: np.vecdot(a[rows], b.T[columns]))}

    def cost(self) -> Cost:
        m, n, k = self.shape
        return Cost(flops=2 * m * n * k, bytes=(m * k + k * n + m * n) * self.dtype.itemsize)
