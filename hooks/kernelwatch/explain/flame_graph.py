"""Differential flame graphs, as one page that needs neither a network nor a script."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from kernelwatch.formatting.numbers import quantity
from kernelwatch.formatting.terminal import printable

Path = tuple[str, ...]  # functions, from the timed call inwards

_NARROWEST = 0.004  # of the slower side's call
_DEEPEST = 100
_OPENING = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Where the time went</title>
<style>
body { font: 15px system-ui, sans-serif; margin: 1.5em; color: #111; background: #fff }
h2 { overflow-wrap: anywhere }
.row { display: flex }
.row > div { min-width: 0; flex: none }
.row p { margin: 0; padding: 2px 0; text-indent: 3px; font: 12px monospace; white-space: nowrap;
  overflow: hidden; box-shadow: inset 0 0 0 1px #fff }
</style>
<h1>Where the time went</h1>
<p>Each bar is a function, above the functions that it calls. Its width is its time in one call, on one
scale for both commits. Red bars take longer on head, and blue ones less long. Point at a bar to see its
times.</p>
"""


class FlameGraph(NamedTuple):
    name: str
    base: dict[Path, float]  # samples
    head: dict[Path, float]
    base_seconds: float
    head_seconds: float


def flame_graphs_as_html(cases: Sequence[FlameGraph]) -> str:
    return _OPENING + "\n".join(line for case in cases for line in _section(case)) + "\n</html>\n"


def _section(case: FlameGraph) -> Iterator[str]:
    times = [_inclusive(case.base, case.base_seconds), _inclusive(case.head, case.head_seconds)]
    whole = max(case.base_seconds, case.head_seconds)
    yield f"<h2>{escape(printable(case.name))}</h2>"
    for role, side in zip(("base", "head"), times, strict=True):
        if side.get(()):
            shown = {path: side[path] for path in sorted(side) if side[path] > _NARROWEST * whole or not path}
            yield f"<h3>{role}: {quantity(side[()], 'seconds')}</h3>"
            yield f'<div class="row">{_bar((), whole, shown, times)}</div>'


def _bar(
    path: Path, parent_seconds: float, shown: dict[Path, float], times: Sequence[dict[Path, float]]
) -> str:
    below = "".join(_bar(each, shown[path], shown, times) for each in shown if each and each[:-1] == path)
    label = _label(path[-1] if path else "the call", *(each.get(path, 0.0) for each in times))
    percent = 100 * shown[path] / parent_seconds
    return f'<div style="width:{percent:.2f}%">{label}<div class="row">{below}</div></div>'


def _inclusive(samples: dict[Path, float], seconds: float) -> dict[Path, float]:
    totals = defaultdict[Path, float](float)
    for path, count in samples.items():
        for depth in range(min(len(path), _DEEPEST) + 1):
            totals[path[:depth]] += count
    return {path: seconds * count / totals[()] for path, count in totals.items()}


def _label(name: str, base: float, head: float) -> str:
    change = (head - base) / max(base, head)
    colour = f"hsl({5 if change > 0 else 215} {100 * abs(change):.0f}% {88 - 18 * abs(change):.0f}%)"
    name, times = escape(printable(name)), " to ".join(quantity(each, "seconds") for each in (base, head))
    return f'<p style="background:{colour}" title="{name}: from {times}">{name}</p>'
