"""What was seen of one case on both sides, and the clues that can be read from it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from kernelwatch.formatting.numbers import quantity
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.profiles import ProfilerFailure
from kernelwatch.verdicts.comparison import Comparison

NEARLY_ALL = 0.7  # of a call on both sides: that such a function took the time is no news
_SIGMAS = 4.0  # a profile has dozens of functions, any of which might stand out by chance

_Key = TypeVar("_Key")


class Finding(NamedTuple):
    kind: str
    text: str
    is_worse: bool | None = None  # on head; None where the clue does not say
    functions: Sequence[str] = ()  # those that were edited, quoted


class Shift(NamedTuple):
    """The seconds of one call that a part of it takes."""

    base: float
    head: float
    share: float  # of the whole change

    def __str__(self) -> str:
        return f"from {duration(self.base)} to {duration(self.head)} a call"


@dataclass
class ProfiledCase:
    verdict: Comparison
    measurements: Sequence[Measurement]  # base's, then head's
    deciding_metric: str | None = None  # the gated metric that failed it, if any did

    @property
    def is_worse(self) -> bool | None:
        """None unless the verdict rests on a change of the time."""
        found = self.verdict
        if found.verdict not in ("slower", "faster") or found.unit != "seconds" or not found.ratio:
            return None
        return found.ratio > 1 if abs(found.ratio - 1) >= (found.threshold or 0) / 2 else None

    @property
    def seconds(self) -> tuple[float, float]:
        base = self.verdict.base_value or 0.0
        return base, base * (self.verdict.ratio or 1.0)

    @property
    def is_hidden_by_the_host(self) -> bool:
        """Whether only the device's time changed, behind a longer host time. No Python waits for it."""
        device, host = (self.verdict.clocks.get(name) for name in ("device", "host"))
        if not (device and host and device.verdict == self.verdict.verdict != host.verdict):
            return False
        return self.is_worse is not None and max(device.base, device.head) < min(host.base, host.head)

    def all_of(self, observer: str) -> list[list[Any]]:
        profiles = (each.profiles.get(observer, ()) for each in self.measurements)
        return [[each for each in own if not isinstance(each, ProfilerFailure)] for own in profiles]

    def pair_of(self, observer: str) -> list[Any]:
        """Empty unless both sides were seen."""
        found = [own[0] for own in self.all_of(observer) if own]
        return found if len(found) == 2 else []

    def profiler_failures(self) -> list[str]:
        profiles = (each for found in self.measurements for own in found.profiles.values() for each in own)
        return [each.reason for each in profiles if isinstance(each, ProfilerFailure)]


def shifts(samples: Sequence[Mapping[_Key, int]], totals: Sequence[float]) -> dict[_Key, Shift]:
    """The parts that moved as the whole did, by more than sampling would make them, the largest first."""
    counts, change, found = [sum(each.values()) for each in samples], totals[1] - totals[0], {}
    for key in {**samples[0], **samples[1]} if all(counts) and change else ():
        shares = [each.get(key, 0) / count for each, count in zip(samples, counts, strict=True)]
        variance = sum(
            total**2 * (share * (1 - share) + 1 / count) / count
            for share, total, count in zip(shares, totals, counts, strict=True)
        )
        base, head = shares[0] * totals[0], shares[1] * totals[1]
        if (head - base) * math.copysign(1, change) > _SIGMAS * math.sqrt(variance):
            found[key] = Shift(base, head, min(1.0, (head - base) / change))
    return dict(sorted(found.items(), key=lambda each: -each[1].share))


def tally(pairs: Iterable[tuple[_Key, int]]) -> Counter[_Key]:
    found = Counter[_Key]()
    for key, count in pairs:
        found[key] += count
    return found


def duration(value: float) -> str:
    return quantity(value, "seconds")
