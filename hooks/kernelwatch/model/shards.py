"""One of several parts into which the cases are divided."""

import heapq
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from statistics import median

from kernelwatch.model.errors import BadInputError

_LEAST_SECONDS = 0.001  # so that skipped cases are spread too
_MOST_LISTED = 20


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
    def missing(present: Collection[str], count: int) -> str:
        """The shards among `count` that are not in `present`, as text."""
        absent = (name for number in range(1, count + 1) if (name := f"{number}/{count}") not in present)
        listed = list(islice(absent, _MOST_LISTED + 1))
        return ", ".join(listed[:_MOST_LISTED]) + (" and more" if len(listed) > _MOST_LISTED else "")

    def __str__(self) -> str:
        return f"{self.number}/{self.count}"

    def share(self, names: Iterable[str], durations: Mapping[str, float]) -> set[str]:
        """The names that fall to this shard.

        Longest first, each goes to the least loaded shard. An unknown duration counts as the median.
        """
        names = set(names)
        typical = median([durations[name] for name in names if durations.get(name)] or [1.0])
        seconds = {name: max(durations.get(name, typical), _LEAST_SECONDS) for name in names}
        loads = [(0.0, number) for number in range(1, min(self.count, len(names)) + 1)]
        assigned = set()
        for name in sorted(names, key=lambda name: (-seconds[name], name)):
            load, number = loads[0]
            heapq.heapreplace(loads, (load + seconds[name], number))
            if number == self.number:
                assigned.add(name)
        return assigned
