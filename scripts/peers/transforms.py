"""The spherical transforms, with each library as a variant. `scripts.transform_speed` checks the results."""

from typing import Any

from benchmarks.sphere.sizes import Size
from kernelwatch import Benchmark
from scripts.peers import transform_libraries


class Sht(Benchmark):
    params = (["cpu/numba"], ["float64"], ["360x720"])
    inverse = False

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        parsed, threads = Size.parse(size), self.device.compute_units
        shape = (parsed.batch, *parsed.source)
        self.contender = transform_libraries.prepare(self.variant, shape, self.inverse, threads)

    def time_forward(self, device: str, dtype: str, size: str) -> Any:
        self.contender.launch()
        return self.contender.fields if self.inverse else self.contender.coefficients


class Isht(Sht):
    inverse = True
