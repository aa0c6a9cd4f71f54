"""Choosing cases."""

import heapq
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from statistics import median

from kernelwatch.engine.case import Case
from kernelwatch.errors import BadInputError

DEFAULT_PRESET = "default"
EVERYTHING = "all"
_LEAST_SECONDS = 0.001  # so that skipped cases are spread too
_MOST_LISTED = 20
_MOST_CHOICES = 60


@dataclass(frozen=True)
class Shard:
    number: int
    count: int

    @classmethod
    def parse(cls, text: str | None) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text or "1/1")
        if not match or not 1 <= int(match[1]) <= int(match[2]):
            raise BadInputError(f"bad shard {text!r}; write I/N with I from 1 to N, such as 2/4")
        return cls(int(match[1]), int(match[2]))

    @staticmethod
    def missing(found: Collection[str], count: int) -> str:
        """Those of `count` shards that are not among the found, as text."""
        absent = (name for number in range(1, count + 1) if (name := f"{number}/{count}") not in found)
        listed = list(islice(absent, _MOST_LISTED + 1))
        return ", ".join(listed[:_MOST_LISTED]) + (" and more" if len(listed) > _MOST_LISTED else "")

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def share(self, names: Iterable[str], durations: Mapping[str, float]) -> set[str]:
        """Longest first, each goes to the shard that has the least so far. Unknown ones count as typical."""
        names = set(names)
        typical = median([durations[name] for name in names if durations.get(name)] or [1.0])
        seconds = {name: max(durations.get(name, typical), _LEAST_SECONDS) for name in names}
        loads = [(0.0, number) for number in range(1, min(self.count, len(names)) + 1)]
        own = set()
        for name in sorted(names, key=lambda name: (-seconds[name], name)):
            load, number = loads[0]
            heapq.heapreplace(loads, (load + seconds[name], number))
            if number == self.number:
                own.add(name)
        return own


@dataclass(frozen=True)
class Selection:
    name: str | None = None
    tags: Sequence[str] = ()
    devices: Sequence[str] = ()
    dtypes: Sequence[str] = ()
    sizes: Sequence[str] = ()
    preset: str | None = None
    shard: str | None = None
    durations: Mapping[str, float] = field(default_factory=dict)  # by which shards are balanced

    def apply(self, cases: Sequence[Case]) -> list[Case]:
        """The cases that pass every filter. A value that no case of the suite has is a mistake."""
        filters: list[tuple[str, Sequence[str], Callable[[Case], Collection[str]]]] = [
            ("tag", self.tags, lambda case: case.tags),
            ("device", self.devices, lambda case: (case.kind, case.device)),
            ("dtype", self.dtypes, lambda case: (case.dtype,)),
            ("size", self.sizes, lambda case: (case.size,)),
            ("preset", [self.preset or DEFAULT_PRESET], lambda case: case.presets),
        ]
        chosen = [case for case in cases if not self.name or self.name in case.record_name]
        for label, wanted, values_of in filter(lambda each: each[1], filters):
            known = {value for case in cases for value in values_of(case)}
            known |= {DEFAULT_PRESET, EVERYTHING} if label == "preset" else set()
            _require_known(label, wanted, known, {value for case in chosen for value in values_of(case)})
            chosen = [case for case in chosen if any(value in values_of(case) for value in wanted)]
        if not self.shard:
            return chosen
        share = self.share(case.record_name for case in chosen)
        return [case for case in chosen if case.record_name in share]

    def share(self, names: Iterable[str]) -> set[str]:
        return Shard.parse(self.shard).share(names, self.durations)


def _require_known(label: str, wanted: Iterable[str], known: Collection[str], left: Collection[str]) -> None:
    """Among many choices, it names those that the earlier filters have left."""
    for value in wanted:
        if value not in known:
            choices = left if len(known) > _MOST_CHOICES and left else known
            ordered = sorted(
                choices, key=lambda text: re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)
            )
            more = " and more; see `kernelwatch list --preset all`" if len(ordered) > _MOST_CHOICES else ""
            listed = ", ".join(ordered[:_MOST_CHOICES]) or "none"
            raise BadInputError(f"unknown {label} {value!r}; choose from: {listed}{more}")
