"""The table that closes `asv run`. It fits the terminal, and each time points to the notes on it."""

import re
import shutil
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from kernelwatch.formatting.numbers import significant
from kernelwatch.formatting.terminal import aligned, printable
from kernelwatch.model.measurements import is_disturbed
from kernelwatch.records.record import Record
from kernelwatch.records.table import failures_in, skips_in, summary_of_records
from kernelwatch.records.variants import VariantRow, compare_variants

_NARROWEST, _WIDEST = 60, 100  # columns; a pipe gets the widest
_CAPTION = "Each workload's fastest variant, its median time, and how many times as long the others take."
_FIGURE = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)(?![\w.])")


def overview_of_records(with_variants: Sequence[Record], others: Sequence[Record]) -> Iterator[str]:
    """`others` are cases without variants, such as tests, which get a row each."""
    if not (records := [*with_variants, *others]):
        return
    width = min(max(shutil.get_terminal_size((_WIDEST, 0)).columns, _NARROWEST), _WIDEST)
    notes = _Notes(records)
    yield ""
    yield from _ranking(compare_variants((each.as_row() for each in with_variants), None), notes, width)
    yield from _single_times(others, notes, width)
    for remark in (*notes.lines(), *skips_in(records)):
        yield from _wrapped(remark, width, indent="    ")
    yield from failures_in(records)  # whole, so that an error can be searched for
    yield f"{summary_of_records(records)}."


class _Notes:
    """Each note once, with a mark. Notes that differ only in their figures count as one."""

    def __init__(self, records: Iterable[Record]) -> None:
        self._alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for note in (note for record in records for note in _split(record.notes)):
            self._alike[_words_of(note)].append(note)
        calm = (words for words, notes in self._alike.items() if not is_disturbed(notes))
        self._marks = {words: f"[{number}]" for number, words in enumerate(calm, start=1)}

    def marks_for(self, notes: str | None) -> str:
        marks = {self._marks.get(_words_of(note), "?") for note in _split(notes)}
        return "".join(sorted(marks, key=lambda mark: (len(mark), mark)))

    def lines(self) -> Iterator[str]:
        for words, notes in sorted(self._alike.items(), key=lambda item: item[0] in self._marks):
            ranges = map(_range_of, zip(*map(_FIGURE.findall, notes), strict=True))
            text = "".join(word + figure for word, figure in zip_longest(words, ranges, fillvalue=""))
            yield f"{self._marks.get(words, '?'):3} {len(notes)} case{'s' * (len(notes) > 1)}: {text}"


def _split(notes: str | None) -> list[str]:
    return notes.split("; ") if notes else []


def _words_of(note: str) -> tuple[str, ...]:
    return tuple(_FIGURE.split(note)[::2])


def _range_of(figures: Sequence[str]) -> str:
    least, most = min(figures, key=float), max(figures, key=float)
    return least if least == most else f"{least} to {most}"


def _ranking(entries: Sequence[VariantRow], notes: _Notes, width: int) -> Iterator[str]:
    ran = {entry.variant for entry in entries if entry.status != "skipped"}
    problems = defaultdict(list)
    for entry in entries:
        if entry.variant in ran:
            problems[" ".join(entry.problem)].append(entry)
    if not problems:
        return
    rows = [("workload", "fastest", "ms", ["others"])]
    rows += [(title, *_ranked(variants, notes)) for title, variants in problems.items()]
    for_times = max(len(row[2]) for row in rows)
    for_fastest = min(max(len(row[1]) for row in rows), width // 4)
    rest = width - for_times - for_fastest - 6
    for_others = min(max(len(", ".join(row[3])) for row in rows), rest * 11 // 20)
    for_titles = min(max(len(row[0]) for row in rows), rest - for_others)
    yield from (*_wrapped(_CAPTION, width), "")
    for title, fastest, time, others in rows:
        *above, title = _title_lines(title, for_titles, width)
        yield from above
        cells = [title], _wrapped(fastest, for_fastest), [time], _listed(others, rest - for_titles)
        for first, name, figure, other in zip_longest(*cells, fillvalue=""):
            yield f"{first:{for_titles}}  {name:{for_fastest}}  {figure:>{for_times}}  {other}".rstrip()
    yield ""


def _ranked(variants: Sequence[VariantRow], notes: _Notes) -> tuple[str, str, list[str]]:
    """The fastest variant, its time, and a text for each of the others."""

    def named(entry: VariantRow) -> str:
        return entry.variant + notes.marks_for(entry.notes)

    timed = sorted(((each.median_ms, each) for each in variants if each.median_ms), key=lambda pair: pair[0])
    untimed = [f"{named(each)} {_state(each.status)}" for each in variants if not each.median_ms]
    if not timed:
        return "-", "-", untimed
    least, best = timed[0]
    rivals = [f"{named(each)} {significant(ms / least)}x" for ms, each in timed[1:]]
    if rivals and any(each.disturbed for _, each in timed):  # such a time can be off by any factor
        return "undecided", "-", [f"{named(each)} {significant(ms)} ms" for ms, each in timed] + untimed
    return named(best), significant(least), rivals + untimed


def _single_times(records: Sequence[Record], notes: _Notes, width: int) -> Iterator[str]:
    rows = [("name", "ms", "spread")]
    for record in (each for each in records if each.status != "skipped"):
        time = significant(record.fwd_ms) if record.fwd_ms else _state(record.status)
        spread = "-" if record.spread is None else f"{record.spread:.1%}"
        rows.append((f"{record.name} {notes.marks_for(record.notes)}".rstrip(), time, spread))
    if not rows[1:]:
        return
    figures = list(aligned([row[1:] for row in rows], text_columns=0))
    for_names = min(max(len(row[0]) for row in rows), width - 2 - len(figures[0]))
    for (name, *_), ending in zip(rows, figures, strict=True):
        *above, name = _title_lines(name, for_names, width)
        yield from (*above, f"{name:{for_names}}  {ending}")
    yield ""


def _title_lines(title: str, room: int, width: int) -> list[str]:
    """A title that is too long for its column stands above its row, which is the last line."""
    return [title] if len(printable(title)) <= room else [*_wrapped(title, width), ""]


def _state(status: str) -> str:
    return "not timed" if status == "ok" else status


def _wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(printable(text), width, subsequent_indent=indent, break_on_hyphens=False)


def _listed(items: Sequence[str], width: int) -> list[str]:
    """Lines that break between the items, and within one only if it is too long."""
    lines: list[str] = []
    for item in [*(f"{each}," for each in items[:-1]), *items[-1:]]:
        if lines and len(joined := f"{lines[-1]} {printable(item)}") <= width:
            lines[-1] = joined
        else:
            lines += _wrapped(item, width)
    return lines
