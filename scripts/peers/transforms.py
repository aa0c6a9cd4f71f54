"""The spherical transforms, with each library as a variant. `scripts.transform_speed` checks the results."""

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
        self.launch = transform_libraries.prepare(self.variant, shape, self.inverse, threads).launch

    def time_forward(self, device: str, dtype: str, size: str) -> None:
        self.launch()


class Isht(Sht):
    inverse = True
