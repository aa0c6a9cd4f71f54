"""The finding that one of the project's functions is called much more often."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from kernelwatch.explain.findings import Finding
from kernelwatch.explain.profiles import ProfiledCase
from kernelwatch.formatting.sentences import moved, quoted
from kernelwatch.model.profiles import CALL_COUNTS

_LEAST_SHARE = 0.5  # of the change under cProfile
_LEAST_FACTOR = 1.5


def call_count_findings(case: ProfiledCase) -> Iterator[Finding]:
    if case.is_worse is None or not (sides := case.pair_of(CALL_COUNTS)) or not all(sides):
        return
    sign = 1 if case.is_worse else -1
    counts, added = (
        defaultdict[tuple[str, str], list[int]](lambda: [0, 0]),
        defaultdict[tuple[str, str], float](float),
    )
    for side, calls in enumerate(sides):
        for code, each in calls.items():
            if code.name[0] != "<" and case.is_own(code.file):
                key = Path(code.file).name, code.name
                counts[key][side] += each.count
                added[key] += sign * (2 * side - 1) * each.seconds
    base, head = (max(each.seconds for each in calls.values()) for calls in sides)
    least = _LEAST_SHARE * max(sign * (head - base), abs(case.seconds[1] - case.seconds[0]))
    ordered = {key: pair[::sign] for key, pair in counts.items() if added[key] > least}
    if risen := [key for key, (fewer, more) in ordered.items() if more >= _LEAST_FACTOR * max(1, fewer)]:
        before, after = counts[key := max(risen, key=added.__getitem__)]
        counted = f"{moved(before, after)} from {before:,} to {after:,}"
        text = f"Calls of {quoted(key[1])} {counted} in one timed call."
        yield Finding("call_counts", text, case.is_worse)
