"""Plain text for the terminal. Nothing is cut or wrapped to a width, so output can be searched and copied."""

import math
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

_QUIET_SECONDS = 10.0
_FEW_CASES = 30
_Named = TypeVar("_Named", bound=Any)  # a case, or whatever else has a name


def show(lines: Iterable[str], on_stderr: bool = False) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr if on_stderr else sys.stdout)


def printable(text: str) -> str:
    """The text with control characters escaped, so that users' names and errors cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def aligned(rows: Sequence[Sequence[str]], text_columns: int) -> Iterator[str]:
    """A table's lines: `text_columns` flush left, and the rest flush right. An empty row is a blank line."""
    widths = [max(map(len, column)) for column in zip(*filter(None, rows), strict=True)]
    for row in rows:
        cells = (
            cell.ljust(widths[column]) if column < text_columns else cell.rjust(widths[column])
            for column, cell in enumerate(row)
        )
        yield "  ".join(cells).rstrip()


def progress(
    cases: Sequence[_Named],
    title: str | None = None,
    counts: Callable[[_Named], bool] = lambda _: True,
    paused_seconds: Callable[[], float] = lambda: 0.0,
) -> Iterator[_Named]:
    """Yields the cases, and prints the progress as each starts, so never while a kernel is timed.

    Only those for which `counts` is true are counted. A terminal gets one line that is redrawn. A log gets a
    line for each case if there are few and there is no title, and otherwise one now and then. The estimate of
    the time left ignores `paused_seconds`, the running total of work that will not recur.
    """
    if title:
        print(title, file=sys.stderr)
    is_live, total, done = sys.stderr.isatty(), sum(map(counts, cases)), 0
    started = time.monotonic()
    due = _QUIET_SECONDS if title else 0.0
    try:
        for case in cases:
            if counts(case):
                elapsed = time.monotonic() - started
                worked = elapsed - paused_seconds()
                left = f" (about {_duration(worked * (total - done) / done)} left)" if done else ""
                done += 1
                line = f"[{done}/{total}] {printable(case.name)}{left}"
                if is_live:
                    _redraw(line)
                elif elapsed >= due or (total <= _FEW_CASES and not title):
                    print(line, file=sys.stderr)
                    due = elapsed + max(_QUIET_SECONDS, elapsed / 10)
            yield case
    finally:
        if is_live:
            _redraw("")


def announce(line: str) -> None:
    """Says what is being done between two cases. On a terminal, `progress` then draws over it."""
    if sys.stderr.isatty():
        _redraw(line)
    else:
        print(line, file=sys.stderr)


def _redraw(line: str) -> None:
    print(f"\r\x1b[K{line[: shutil.get_terminal_size().columns - 1]}", end="", file=sys.stderr, flush=True)


def _duration(seconds: float) -> str:
    return f"{math.ceil(seconds)} s" if seconds < 90 else f"{seconds / 60:.0f} min"
