"""Findings in what a call takes of the host: cores, memory, and arithmetic on subnormal numbers."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from kernelwatch.explain.findings import Finding
from kernelwatch.explain.profiles import ProfiledCase, duration
from kernelwatch.formatting.numbers import quantity
from kernelwatch.formatting.sentences import moved, quoted, shares_moved
from kernelwatch.model.profiles import ALLOCATIONS, RESOURCES, Resources
from kernelwatch.verdicts.comparison import Comparison

_FEWER_CORES = 0.75
_LEAST_HELP = 0.15  # of the processors' time, in other threads than the caller's
_LEAST_FAULTS = 20
_LEAST_BYTES = 100_000
_LEAST_SUBNORMAL_SHARE = 0.01
_CLEARLY_MORE = 1.25


def resource_findings(case: ProfiledCase) -> Iterator[Finding]:
    base, head = case.all_of(RESOURCES)
    if base and head:
        yield from _cores(base, head)
        yield from _subnormals(base, head)
        faults = [[each.page_faults for each in side] for side in (base, head)]
        if _differ_clearly(faults[0], faults[1], _LEAST_FAULTS):
            before, after = map(fmean, faults)
            text = f"Page faults {moved(before, after)} from {before:.0f} to {after:.0f} a call."
            yield Finding("page_faults", text, after > before)
    if (sizes := case.pair_of(ALLOCATIONS)) and _differ_clearly(sizes[:1], sizes[1:], _LEAST_BYTES):
        amounts = " to ".join(quantity(each, "bytes") for each in sizes)
        text = f"The new memory that a call allocates and fills {moved(*sizes)} from {amounts}."
        yield Finding("allocations", text, sizes[1] > sizes[0])


def metric_findings(verdict: Comparison, name: str | None) -> Iterator[Finding]:
    """`name` is the gated metric that failed the case, if any did."""
    if name and (metric := verdict.metrics.get(name)):
        amounts = " to ".join(quantity(value, metric.unit) for value in (metric.base, metric.head))
        yield Finding("metric", f"{quoted(name)} {moved(metric.base, metric.head)} from {amounts}.")


def processor_seconds(case: ProfiledCase) -> list[float]:
    """A call's time in all its threads: the verdict's time, which is more exact, times the busy cores."""
    cores = [max(1.0, *map(_cores_of, side)) if side else 1.0 for side in case.all_of(RESOURCES)]
    return [count * each for count, each in zip(cores, case.seconds, strict=True)]


def _cores_of(used: Resources) -> float:
    """The cores kept busy. A busy caller's CPU time replaces the wall time, which other work can inflate."""
    caller_seconds = used.processor_seconds - used.helper_seconds
    return used.processor_seconds / (
        caller_seconds
        if caller_seconds > used.helper_seconds / 4 and caller_seconds > used.seconds / 3
        else used.seconds
    )


def _cores(base: Sequence[Resources], head: Sequence[Resources]) -> Iterator[Finding]:
    """Finds a change in parallelism. An added serial step is none: the other threads keep their work."""
    for many, few in ((base, head), (head, base)):
        is_helped = all(each.helper_seconds > _LEAST_HELP * each.processor_seconds for each in many)
        helpers = [fmean(each.helper_seconds for each in side) for side in (many, few)]
        most, fewest = min(map(_cores_of, many)), max(map(_cores_of, few))
        has_lost_help = helpers[1] < helpers[0] / 3 or fmean(map(_cores_of, few)) > 1.5
        if is_helped and has_lost_help and fewest < _FEWER_CORES * most:
            before, after = (fmean(map(_cores_of, side)) for side in (base, head))
            what = "no longer runs in parallel" if max(after, 1) < 1.15 else "runs on fewer threads"
            what = what if many is base else "runs on more threads"
            text = f"It {what}: the cores kept busy {moved(before, after)} from {before:.1f} to {after:.1f}."
            yield Finding("cores", text, many is base)


def _subnormals(base: Sequence[Resources], head: Sequence[Resources]) -> Iterator[Finding]:
    shares = [side[0].subnormal_outputs for side in (base, head)]
    flags = [{each.meets_subnormals for each in side} for side in (base, head)]
    if _differ_clearly(shares[:1], shares[1:], _LEAST_SUBNORMAL_SHARE):
        text = f"Subnormal (denormal) numbers {shares_moved(*shares)} of its output."
        yield Finding("subnormals", text, shares[1] > shares[0])
    elif len(flags[0]) == len(flags[1]) == 1 and flags[0] != flags[1]:
        is_worse = True in flags[1]
        took = f"a call took {duration(base[0].seconds)} and takes {duration(head[0].seconds)}"
        meets = "now meets" if is_worse else "no longer meets"
        text = f"Its arithmetic {meets} subnormal (denormal) numbers; {took}."
        yield Finding("subnormals", text, is_worse)


def _differ_clearly(base: Sequence[float], head: Sequence[float], least: float) -> bool:
    """Every value of one side is well above every value of the other."""
    return any(
        min(high) > max(_CLEARLY_MORE * max(low), max(low) + least)
        for low, high in ((base, head), (head, base))
    )
