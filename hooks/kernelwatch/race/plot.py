"""A race's ranking as an SVG picture: a bar for each ratio, with its interval."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby

from kernelwatch.formatting.numbers import quantity, times
from kernelwatch.formatting.terminal import printable
from kernelwatch.race.ranking import RankedCandidate

_LINE, _LETTER, _BARS, _FIGURES = 24, 8, 420, 170  # pixels
_WINNER, _OTHER = "#0072b2", "#a9b4bd"


def ranking_as_svg(ranking: Sequence[RankedCandidate], axis: str) -> str:
    left = _LETTER * max(len(f"{axis}={row.value}") for row in ranking) + 2 * _LINE
    lines: list[str] = []
    for group, members in groupby(ranking, key=lambda row: row.group):
        rows = list(members)
        scale = _BARS / (1.05 * max(row.ratio or 1 for row in rows))
        lines += [
            _text(_LINE, group, 'font-weight="bold"'),
            *("".join(_row(row, axis, left, scale)) for row in rows),
            "",
        ]
    lines.append(_text(_LINE, "Time over the fastest one's, with its 99% interval. Shorter is faster."))
    width = max(left + _BARS + _FIGURES, 2 * _LINE + _LETTER * max(len(row.group) for row in ranking))
    placed = (f'<g transform="translate(0 {_LINE * at})">{line}</g>' for at, line in enumerate(lines, 1))
    size = f'width="{width}" height="{_LINE * (len(lines) + 1)}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([start, f'<rect {size} fill="white"/>', *placed, "</svg>\n"])


def _row(row: RankedCandidate, axis: str, left: int, scale: float) -> Iterator[str]:
    yield _text(left - _LETTER, f"{axis}={row.value}", 'text-anchor="end"')
    if row.ratio is None:
        yield _text(left, row.status if row.status != "ok" else "not timed")
        return
    colour = _WINNER if row.place == 1 else _OTHER
    yield f'<rect x="{left}" y="-13" width="{row.ratio * scale:.1f}" height="17" fill="{colour}"/>'
    if row.low is not None and row.high is not None:
        low, high = (left + min(each * scale, _BARS) for each in (row.low, row.high))
        yield f'<path d="M{low:.1f} -4.5H{high:.1f}" stroke="black" stroke-width="2"/>'
    yield _text(left + _BARS + _LETTER, f"{times(row.ratio)}, {quantity(row.seconds, 'seconds')}")


def _text(left: int, text: str, style: str = "") -> str:
    return f'<text x="{left}" {style}>{escape(printable(text))}</text>'
