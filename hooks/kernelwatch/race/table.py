"""A race's ranking for the terminal."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from kernelwatch.formatting.numbers import interval, quantity, times
from kernelwatch.formatting.terminal import aligned
from kernelwatch.race.ranking import RankedCandidate


def ranking_as_table(ranking: Sequence[RankedCandidate], axis: str) -> Iterator[str]:
    for group, members in groupby(ranking, key=lambda row: row.group):
        rows = list(members)
        yield from ["", group]
        titles = ["place", axis, "time", "ratio", "99% interval", "rounds"]
        yield from aligned([titles, *(_cells(row, is_first=row is rows[0]) for row in rows)], text_columns=2)
        for row in rows:
            yield from (f"{row.value}: {text}" for text in filter(None, [row.reason, *row.notes]))


def _cells(row: RankedCandidate, is_first: bool) -> list[str]:
    figures = [
        quantity(row.seconds, "seconds"),
        times(row.ratio),
        "" if is_first else interval(row.low, row.high),
    ]
    return [str(row.place or row.status), str(row.value), *figures, str(row.rounds or "")]
