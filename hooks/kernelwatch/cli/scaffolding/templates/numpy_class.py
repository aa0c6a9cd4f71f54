"""An example timing class. `kernelwatch run` times and checks it."""

import numpy as np

from kernelwatch import Benchmark, Cost


class Example(Benchmark):
    params = (["cpu/numpy"], ["float32", "float64"], ["1000000"])  # devices, dtypes and sizes
    version = "1"  # raise it when the inputs or the timed work change
    tolerance = 2  # in epsilons of the dtype

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        self.kernel = np.hypot  # put yours here: self.require("your_package.module").your_kernel
        self.x = self.input("x", lambda rng: rng.uniform(-1, 1, self.shape))
        self.y = self.input("y", lambda rng: rng.uniform(-1, 1, self.shape))
        self.out = self.output("out", self.shape)

    def time_example(self, device: str, dtype: str, size: str) -> None:
        self.kernel(self.x, self.y, self.out)
        self.sync()

    def reference(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        """The right answer, from the same inputs in float64."""
        return {"out": np.sqrt(x * x + y * y)}

    def cost(self) -> Cost:
        (n,) = self.shape
        return Cost(flops=4 * n, bytes=3 * n * self.dtype.itemsize)
