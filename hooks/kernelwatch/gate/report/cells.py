"""A case's figures as short text."""

from collections.abc import Mapping

from kernelwatch.formatting.numbers import interval, quantity, times
from kernelwatch.model.measurements import AT_IMPORT, PEAK_DEVICE_MEMORY, PEAK_MEMORY
from kernelwatch.verdicts.comparison import Clock, Comparison

TITLES = ("base", "head", "ratio", "99% interval", "pairs")
_MEMORY = {
    PEAK_MEMORY: "its peak memory",
    PEAK_DEVICE_MEMORY: "its peak memory on the device",
    PEAK_MEMORY + AT_IMPORT: "the memory that its import keeps",
}


def verdict_of(case: Comparison) -> str:
    return case.verdict + (" (accepted)" if case.accepted else " (not cleared)" if case.blocks_pass else "")


def without_findings(case: Comparison) -> str | None:
    """What to say of a search that looked everywhere and found nothing."""
    is_empty = case.explained and not (case.explanation or case.unexamined or case.compiled)
    return "No finding: the profiles of the two sides show no difference." if is_empty else None


def memory_changes(case: Comparison) -> list[str]:
    """A phrase for each memory metric that changed. None holds users' text, so none needs escaping."""
    changes = []
    for name, words in _MEMORY.items():
        if name in case.changed_memory and (each := case.metrics.get(name)):
            old, new = (f"{value / 1e6:.0f} MB" for value in (each.base, each.head))
            changes.append(f"{words} went from {old} to {new}")
    return changes


def clock_changes(case: Comparison) -> list[str]:
    text = both_clocks(case.clocks)
    return [text] if text and case.verdict in ("slower", "faster") else []


def both_clocks(clocks: Mapping[str, Clock]) -> str | None:
    """The device's and the host's times on both sides, or None if one is missing. Needs no escaping."""
    texts = [
        f"{name} time {quantity(each.base, 'seconds')} to {quantity(each.head, 'seconds')}"
        for name in ("device", "host")
        if (each := clocks.get(name))
    ]
    return ", ".join(texts) if len(texts) == 2 else None


def figures(case: Comparison) -> list[str]:
    """One cell for each of TITLES. None holds users' text, so a tracked value goes without its unit."""
    values = (quantity(value, case.unit) for value in (case.base_value, case.head_value))
    return [*values, times(case.ratio), interval(case.low, case.high), str(case.pairs or "")]
