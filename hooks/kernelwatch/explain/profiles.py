"""The profiles of one case on both sides, and how a part's time shifted between them."""

import linecache
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from kernelwatch.formatting.numbers import quantity
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.profiles import NATIVE_STACKS, STACKS, Frame, ProfilerFailure, Samples, Stack
from kernelwatch.verdicts.comparison import Comparison

NEARLY_ALL = 0.7  # a function with this share of a call on both sides is too obvious to report
_MORE_THAN_ALL = 1.25
_SIGMAS = 4.0  # a profile has dozens of functions, any of which might stand out by chance

_Key = TypeVar("_Key")
WeightedStacks = dict[Stack, float]


class Shift(NamedTuple):
    """The seconds that one part of a call, such as a function, takes on each side."""

    base: float
    head: float
    share: float  # of the whole change; over 1 if other parts moved the other way

    @property
    def exceeds_the_change(self) -> bool:
        return self.share > _MORE_THAN_ALL

    @property
    def reported_share(self) -> float:
        return min(1.0, self.share)

    def with_its_share(self) -> str:
        if self.exceeds_the_change:
            return f"{self}, more than the whole change"
        return f"{self}, {self.reported_share:.0%} of the change"

    def __str__(self) -> str:
        return f"from {duration(self.base)} to {duration(self.head)} a call"


@dataclass
class ProfiledCase:
    verdict: Comparison
    measurements: Sequence[Measurement]  # base's, then head's
    is_own: Callable[[str], bool] = lambda _: False  # whether a file is the project's

    @property
    def is_worse(self) -> bool | None:
        """Whether head is the slower side. None unless the verdict rests on a change of the time."""
        comparison = self.verdict
        if (
            comparison.verdict not in ("slower", "faster")
            or comparison.unit != "seconds"
            or not comparison.ratio
        ):
            return None
        return comparison.ratio > 1 if abs(comparison.ratio - 1) >= (comparison.threshold or 0) / 2 else None

    @property
    def seconds(self) -> tuple[float, float]:
        base = self.verdict.base_value or 0.0
        return base, base * (self.verdict.ratio or 1.0)

    @property
    def is_hidden_by_the_host(self) -> bool:
        """Whether only the device time changed, hidden by a longer host time, so stacks cannot show it."""
        device, host = (self.verdict.clocks.get(name) for name in ("device", "host"))
        if not (device and host and device.verdict == self.verdict.verdict != host.verdict):
            return False
        return self.is_worse is not None and max(device.base, device.head) < min(host.base, host.head)

    @cached_property
    def stacks(self) -> list[WeightedStacks]:
        """The samples to judge by. Native ones are fewer, so they serve only for compiled code."""
        native, python = self.samples_of(NATIVE_STACKS), self.samples_of(STACKS)
        frames = {frame for side in native for stack in side for frame in stack}
        is_compiled = any(
            is_named(each) and not each.file.endswith(".py") and self.owns(each) for each in frames
        )
        return native if is_compiled or not python else python

    def samples_of(self, profiler: str) -> list[WeightedStacks]:
        """Base's and head's, if both have some."""
        runs = zip(self.all_of(profiler), self.seconds, strict=False)
        sides = [dict(tally(pair for run in side for pair in _independent(run, each))) for side, each in runs]
        return sides if len(sides) == 2 and all(sides) else []

    def owns(self, frame: Frame) -> bool:
        return not frame.file or self.is_own(frame.file)

    @property
    def has_telling_stacks(self) -> bool:
        return bool(self.stacks) and self.is_worse is not None and not self.is_hidden_by_the_host

    def all_of(self, profiler: str) -> list[list[Any]]:
        profiles = (each.profiles.get(profiler, ()) for each in self.measurements)
        return [[each for each in side if not isinstance(each, ProfilerFailure)] for side in profiles]

    def pair_of(self, profiler: str) -> list[Any]:
        """Base's and head's first profile by this profiler. Empty unless both sides have one."""
        firsts = [side[0] for side in self.all_of(profiler) if side]
        return firsts if len(firsts) == 2 else []

    def profiler_failures(self) -> list[str]:
        profiles = (each for side in self.measurements for runs in side.profiles.values() for each in runs)
        return [each.reason for each in profiles if isinstance(each, ProfilerFailure)]


def line_of(frame: Frame) -> str:
    """The frame's source line. Lines are matched by their text, since edits shift line numbers."""
    return linecache.getline(frame.file, frame.line).strip() if frame.line else ""


def is_named(frame: Frame) -> bool:
    """Whether it has a name that a reader could look for, unlike a library without symbols or a lambda."""
    return frame.function != Path(frame.file).name and frame.function[0] not in "(<"


def _independent(samples: Samples, call_seconds: float) -> Iterator[tuple[Stack, float]]:
    """Discounts the samples for the time that the process was held up, in which they repeat each other."""
    count = sum(samples.stacks.values())
    weight = min(1.0, samples.calls * call_seconds * samples.rate / count) if count and call_seconds else 1.0
    return ((stack, weight * each) for stack, each in samples.stacks.items())


def shifts(samples: Sequence[Mapping[_Key, float]], totals: Sequence[float]) -> dict[_Key, Shift]:
    """The parts whose time moved in the whole call's direction, beyond sampling noise, the largest first."""
    counts, change, moved = [sum(each.values()) for each in samples], totals[1] - totals[0], {}
    for key in {**samples[0], **samples[1]} if all(counts) and change else ():
        shares = [each.get(key, 0) / count for each, count in zip(samples, counts, strict=True)]
        variance = sum(
            total**2 * (share * (1 - share) + 1 / count) / count
            for share, total, count in zip(shares, totals, counts, strict=True)
        )
        base, head = shares[0] * totals[0], shares[1] * totals[1]
        if (head - base) * math.copysign(1, change) > _SIGMAS * math.sqrt(variance):
            moved[key] = Shift(base, head, (head - base) / change)
    return dict(sorted(moved.items(), key=lambda each: -each[1].share))


def tally(pairs: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    totals = defaultdict[_Key, float](float)
    for key, count in pairs:
        totals[key] += count
    return totals


def most_of(totals: Mapping[_Key, float]) -> _Key:
    return max(totals, key=totals.__getitem__)


def duration(value: float) -> str:
    return quantity(value, "seconds")
