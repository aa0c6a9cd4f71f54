"""Applications in which each element of the output stands alone."""

from typing import Any

import numpy as np

from kernelwatch import Cost, sampled

from .base import EVERY, Arrays, Values, _Application


class BlackScholes(_Application):
    """The prices of European calls and puts. The size is the number of options."""

    variants = EVERY
    sizes = {"tiny": "1000", "S": "524288", "styles": "8388608", "M": "134217728", "L": "268435456"}
    tags = ["applications", "transcendental"]
    tolerance = 8  # a price is the difference of two products, each about as large as the largest price
    rate, volatility = 0.1, 0.2

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        price = self.input("price", lambda rng: rng.uniform(10, 50, self.n))
        strike = self.input("strike", lambda rng: rng.uniform(10, 50, self.n))
        maturity = self.input("maturity", lambda rng: rng.uniform(1, 2, self.n))
        call, put = self.output("call", self.n), self.output("put", self.n)
        self.prepare("black_scholes", price, strike, maturity, call, put, self.rate, self.volatility)

    def time_black_scholes(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, price: Values, strike: Values, maturity: Values) -> Arrays:
        from scipy.special import ndtr  # here, so that other workloads do not wait for SciPy

        deviation = self.volatility * np.sqrt(maturity)
        upper = (np.log(price / strike) + self.rate * maturity) / deviation + deviation / 2
        lower = upper - deviation
        discounted = strike * np.exp(-self.rate * maturity)
        return {
            "call": price * ndtr(upper) - discounted * ndtr(lower),
            "put": discounted * ndtr(-lower) - price * ndtr(-upper),
        }

    def cost(self) -> Cost:
        # Each log, exp, erf and root counts as one operation, so GFLOP/s understates the work.
        array = self.shape[0] * self.dtype.itemsize
        return Cost(flops=24 * self.shape[0], bytes=5 * array, memory=10 * array)


class Rambo(_Application):
    """Four-momenta of four particles an event. The size is the number of events."""

    variants = EVERY
    sizes = {"tiny": "250", "S": "32768", "styles": "4194304", "M": "8388608", "L": "16777216"}
    tags = ["applications", "transcendental"]
    tolerance = 8  # the rounding of an angle near 2 pi is up to four epsilons
    particles = 4

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        shape = (self.n, self.particles)
        polar = self.input("polar", lambda rng: rng.random(shape))
        azimuth = self.input("azimuth", lambda rng: rng.random(shape))
        product = self.input("product", lambda rng: (1 - rng.random(shape)) * (1 - rng.random(shape)))
        self.prepare("rambo", polar, azimuth, product, self.output("momenta", (*shape, 4)))

    def time_rambo(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, polar: Values, azimuth: Values, product: Values) -> Arrays:
        energy, angle = -np.log(product), 2 * np.pi * azimuth
        across = energy * np.sqrt(4 * polar * (1 - polar))
        parts = energy, across * np.sin(angle), across * np.cos(angle), energy * (2 * polar - 1)
        return {"momenta": np.stack(parts, axis=-1)}

    def cost(self) -> Cost:
        count = self.shape[0] * self.particles
        return Cost(flops=14 * count, bytes=7 * count * self.dtype.itemsize)


class L2Norm(_Application):
    """The lengths of points in space. The size is the number of points."""

    workload = "l2_norm"
    variants = EVERY
    sizes = {"tiny": "1000", "S": "32768", "styles": "33554432", "M": "268435456", "L": "536870912"}
    tags = ["applications", "bandwidth"]
    tolerance = 2

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        points = self.input("points", lambda rng: rng.random((self.n, 3)))
        self.prepare("l2_norm", points, self.output("norms", self.n))

    def time_l2_norm(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, points: Values) -> Arrays:
        return {"norms": _lengths(points)}

    def cost(self) -> Cost:
        return Cost(flops=6 * self.shape[0], bytes=4 * self.shape[0] * self.dtype.itemsize)


class PairwiseDistance(_Application):
    """The distances between two sets of points in space. The size is the number of points in each."""

    variants = [name for name in EVERY if name != "sycl/dpex-array"]
    sizes = {"tiny": "50", "S": "1024", "styles": "8192", "M": "32768", "L": "44032"}
    tags = ["applications", "bandwidth"]
    tolerance = 16  # what a matrix product gives, once its close pairs are repaired
    largest_whole_reference = 8192

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        first = self.input("first", lambda rng: rng.random((self.n, 3)))
        second = self.input("second", lambda rng: rng.random((self.n, 3)))
        self.prepare("pairwise_distance", first, second, self.output("distances", (self.n, self.n)))

    def time_pairwise_distance(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, first: Values, second: Values) -> dict[str, Any]:
        from scipy.spatial.distance import cdist

        if self.n > self.largest_whole_reference:
            shape = (self.n, self.n)
            return {"distances": sampled(shape, lambda i, j: _lengths(first[i] - second[j]))}
        unit = max(_unit_of(first), _unit_of(second))
        distances = cdist(first / unit, second / unit)
        return {"distances": np.multiply(distances, unit, out=distances)}

    def cost(self) -> Cost:
        (n,) = self.shape
        return Cost(flops=9 * n * n, bytes=(n + 6) * n * self.dtype.itemsize)


def _unit_of(points: Values) -> float:
    """A power of two, in which the squares of the finite coordinates are within range."""
    largest = np.abs(points).max(where=np.isfinite(points), initial=0)
    return float(2.0 ** (np.frexp(largest)[1] - 1))


def _lengths(points: Values) -> Values:
    scaled = points / (unit := _unit_of(points))
    return np.asarray(unit * np.sqrt(np.einsum("ij,ij->i", scaled, scaled)))
