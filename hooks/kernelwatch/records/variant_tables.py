"""The comparison of variants for the terminal and as Markdown."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from kernelwatch.formatting.markdown import code
from kernelwatch.formatting.numbers import significant
from kernelwatch.formatting.terminal import aligned
from kernelwatch.records.variants import VariantRow

Table = list[list[str]]
Quote = Callable[[str], str]

_TEXT_TITLES = ("workload", "variant", "status", "baseline")
_FIGURE_TITLES = ("median", "speed-up", "first call", "transfer", "with transfer", "break-even")
_OVERVIEW = "Median time in ms, and the speed-up over {}."
_DETAILS = (
    "Times in ms. The first call includes compiling, or loading from a cache. The transfer is inputs "
    "there and outputs back. Break-even is the number of calls that repay one first call and one transfer."
)


def variants_as_text(entries: Sequence[VariantRow], baseline: str | None) -> Iterator[str]:
    for caption, table, text_columns in _tables(entries, baseline, str):
        yield from (caption, "", *aligned(table, text_columns), "")
    yield from _remarks(entries, str)


def variants_as_markdown(entries: Sequence[VariantRow], baseline: str | None) -> str:
    lines = []
    for caption, (header, *rows), text_columns in _tables(entries, baseline, code):
        rule = ["---"] * text_columns + ["---:"] * (len(header) - text_columns)
        cells = ([cell.replace("|", "\\|") for cell in row] for row in (header, rule, *rows) if row)
        lines += [caption, "", *(f"| {' | '.join(row)} |" for row in cells), ""]
    return "\n".join([*lines, *(f"- {remark}" for remark in _remarks(entries, code)), ""])


def _tables(
    entries: Sequence[VariantRow], baseline: str | None, quote: Quote
) -> Iterator[tuple[str, Table, int]]:
    """The caption, rows and number of text columns of each table. Variants always skipped are left out."""
    variants = list(dict.fromkeys(entry.variant for entry in entries if entry.status != "skipped"))
    problems: dict[str, dict[str, VariantRow]] = defaultdict(dict)
    for entry in entries:
        if entry.variant in variants:
            problems[" ".join(entry.problem)][entry.variant] = entry
    if not problems:
        return
    overview = [["workload", "fastest", *map(quote, variants)]]
    details = [[*_TEXT_TITLES, *_FIGURE_TITLES]]
    for title, by_variant in problems.items():
        times = {name: entry.median_ms for name, entry in by_variant.items() if entry.median_ms}
        fastest = quote(min(times, key=times.__getitem__)) if times else "-"
        if any(entry.disturbed for entry in by_variant.values()):  # such a time can be off by any factor
            fastest = "?"
        overview.append(
            [quote(title), fastest, *(_summary(by_variant.get(name), quote) for name in variants)]
        )
        details += [[], *([quote(title), *_details(entry, quote)] for entry in by_variant.values())]
    yield _OVERVIEW.format(quote(baseline) if baseline else "each variant's natural baseline"), overview, 2
    yield _DETAILS, details, len(_TEXT_TITLES)


def _summary(entry: VariantRow | None, quote: Quote) -> str:
    if entry is None:
        return "-"
    if not entry.median_ms:
        return quote(entry.status)
    if entry.disturbed:
        return f"{_figure(entry.median_ms)} (disturbed)"
    return _figure(entry.median_ms) + (f" ({_speedup(entry, entry.speedup)})" if entry.speedup else "")


def _speedup(entry: VariantRow, ratio: float | None) -> str:
    return _figure(ratio, "x?" if entry.disturbed or entry.baseline_disturbed else "x")


def _details(entry: VariantRow, quote: Quote) -> list[str]:
    never = entry.speedup is not None and entry.speedup < 1
    return [
        *(quote(text) if text else "-" for text in (entry.variant, entry.status, entry.baseline)),
        _figure(entry.median_ms, "?" * entry.disturbed),
        _speedup(entry, entry.speedup),
        _figure(entry.first_call_ms),
        _figure(entry.transfer_ms),
        _speedup(entry, entry.speedup_with_transfer),
        "never" if never else str(entry.break_even_calls or "-"),
    ]


def _remarks(entries: Sequence[VariantRow], quote: Quote) -> Iterator[str]:
    timed = [entry for entry in entries if entry.median_ms]
    for architecture in dict.fromkeys(entry.architecture for entry in timed):
        variants = dict.fromkeys(each.variant for each in timed if each.architecture == architecture)
        yield f"On {quote(architecture or 'an unnamed processor')}: {', '.join(map(quote, variants))}"
    if disturbed := sum(entry.disturbed for entry in entries):
        yield f"{disturbed} disturbed by other work or throttling, which leaves each figure with ? open"
    for reason, count in Counter(entry.reason for entry in entries if entry.status == "skipped").items():
        yield f"{count} skipped: {quote(reason or 'no reason given')}"
    for entry in entries:
        if entry.status not in ("ok", "skipped") and entry.reason:
            yield quote(f"{' '.join(entry.problem)} {entry.variant}: {entry.status}: {entry.reason}")


def _figure(value: float | None, unit: str = "") -> str:
    return "-" if value is None else significant(value) + unit
