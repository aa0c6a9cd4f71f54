"""Small real applications, as dpbench defines them."""

import numpy as np
from numpy.typing import NDArray

from kernelwatch import Benchmark, Cost

from .common import DEVICES, DTYPES, presets

Values = NDArray[np.float64]


class BlackScholes(Benchmark):
    """The prices of European calls and puts. The size is the number of options."""

    params = ([*DEVICES, "cuda/numba"], DTYPES, ["524288", "4194304", "67108864"])
    presets = presets(default=["524288"], large=["4194304", "67108864"])
    version = "1"
    tags = ["applications", "transcendental"]
    tolerance = 8  # a price is the difference of two products, each about as large as the largest price
    rate, volatility = 0.1, 0.2

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        black_scholes = self.require("kernelzoo.applications.black_scholes")
        price = self.input("price", lambda rng: rng.uniform(10, 50, self.shape))
        strike = self.input("strike", lambda rng: rng.uniform(10, 50, self.shape))
        maturity = self.input("maturity", lambda rng: rng.uniform(1, 2, self.shape))
        call, put = self.output("call", self.shape), self.output("put", self.shape)
        self.launch = black_scholes.prepare(
            self.variant, self.device, price, strike, maturity, call, put, self.rate, self.volatility
        )

    def time_black_scholes(self, device: str, dtype: str, size: str) -> None:
        self.launch()
        self.sync()

    def reference(self, price: Values, strike: Values, maturity: Values) -> dict[str, Values]:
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
        (n,) = self.shape
        # Each log, exp, erf and root counts as one operation, so GFLOP/s understates the work.
        return Cost(flops=24 * n, bytes=5 * n * self.dtype.itemsize, memory=10 * n * self.dtype.itemsize)
