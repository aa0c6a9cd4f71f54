"""A device's peak rates (its ceilings), and the shortest time that they allow one case (its roof)."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

BEATEN_FROM = 1.05  # a result beats a ceiling only above this factor; less is timing noise
CACHES_TO_MISS = 4  # data of this many times a cache's size gets no hits in it
ARITHMETIC, MEMORY = "arithmetic", "memory"


@dataclass(frozen=True)
class Cache:
    """One cache level, summed over all the cores in use."""

    name: str
    bytes: float
    bytes_per_second: float


class Roof(NamedTuple):
    seconds: float  # the least that a call can take
    bound: str  # ARITHMETIC, MEMORY or a cache's name


@dataclass(frozen=True)
class Ceilings:
    bytes_per_second: float  # from memory
    flops_per_second: dict[str, float]  # by dtype
    caches: list[Cache] = field(default_factory=list)  # the nearest first

    def roof(self, flops: float, moved_bytes: float, dtype: str, is_cold: bool = False) -> Roof | None:
        """The shortest time that a call can take. None if it computes in a dtype that has no ceiling."""
        peak = self.flops_per_second.get(dtype)
        if flops and not peak:
            return None
        computing = Roof(flops / peak if peak else 0.0, ARITHMETIC)
        return roof if (roof := max(computing, self.traffic(moved_bytes, is_cold))).seconds else None

    def traffic(self, moved_bytes: float, is_cold: bool = False) -> Roof:
        """The shortest time to move these bytes. Its bound is the memory level that takes the longest."""
        parts = self.parts(moved_bytes, is_cold)
        return Roof(sum(parts.values()), max(parts, key=parts.__getitem__, default=MEMORY))

    def parts(self, moved_bytes: float, is_cold: bool = False) -> dict[str, float]:
        """The seconds that each level takes, if every cache serves as much as it holds."""
        parts, served = {}, 0.0
        for cache in () if is_cold else self.caches:
            share = min(cache.bytes, moved_bytes) - served
            if share > 0 and moved_bytes < CACHES_TO_MISS * cache.bytes:
                parts[cache.name], served = share / cache.bytes_per_second, served + share
        if moved_bytes > served and self.bytes_per_second:
            parts[MEMORY] = (moved_bytes - served) / self.bytes_per_second
        return parts

    def rates(self, dtype: str) -> dict[str, float]:
        """Each bound's peak rate, in bytes or flops a second."""
        rates = {cache.name: cache.bytes_per_second for cache in self.caches} | {
            MEMORY: self.bytes_per_second
        }
        return rates | ({ARITHMETIC: self.flops_per_second[dtype]} if dtype in self.flops_per_second else {})

    def at_least(self, bound: str, dtype: str, rate: float) -> "Ceilings":
        """A copy with one bound raised to `rate`. Nearer caches rise too, since they cannot be slower."""
        if bound == ARITHMETIC:
            peak = max(rate, self.flops_per_second.get(dtype, 0.0))
            return Ceilings(self.bytes_per_second, self.flops_per_second | {dtype: peak}, self.caches)
        names = [*(cache.name for cache in self.caches), MEMORY]
        nearer = names[: names.index(bound) + 1] if bound in names else []
        caches = [
            replace(cache, bytes_per_second=max(cache.bytes_per_second, rate))
            if cache.name in nearer
            else cache
            for cache in self.caches
        ]
        memory_rate = max(self.bytes_per_second, rate) if MEMORY in nearer else self.bytes_per_second
        return Ceilings(memory_rate, self.flops_per_second, caches)
