"""What is known of a device, in a form that travels between processes."""

from dataclasses import dataclass

# Many GPU drivers report their first-level cache as the global one. This covers the largest last level.
GPU_CACHE_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Description:
    architecture: str  # the processor's name; reference rows are matched on it
    name: str
    driver: str
    cache_bytes: int
    compute_units: int
    is_gpu: bool = False


@dataclass(frozen=True)
class Ceilings:
    """The roofline, as measured on the device."""

    bytes_per_second: float
    flops_per_second: dict[str, float]  # by dtype

    def shortest_seconds(self, flops: float, moved_bytes: float, dtype: str) -> float | None:
        if dtype not in self.flops_per_second:
            return None
        return max(flops / self.flops_per_second[dtype], moved_bytes / self.bytes_per_second)
