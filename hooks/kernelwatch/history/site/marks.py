"""The events that are marked on a series' line."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from kernelwatch.history.points import Conditions, Point, State

MarkKind = Literal["failure", "wrong", "skipped", "disturbed", "version", "driver", "software", "anchor"]
_KIND_OF_STATE: dict[State, MarkKind] = {"wrong": "wrong", "skipped": "skipped"}


class Mark(NamedTuple):
    position: int  # among the points
    kind: MarkKind
    text: str


def marks_of(points: Sequence[Point]) -> Iterator[Mark]:
    previous: Conditions | None = None
    for position, point in enumerate(points):
        now = point.conditions
        if now.state != "ok":
            reason = now.reason or ("skipped" if now.state == "skipped" else "failed")
            yield Mark(position, _KIND_OF_STATE.get(now.state, "failure"), reason)
            continue
        if now.is_disturbed:
            yield Mark(position, "disturbed", "other work or throttling disturbed the plain time")
        if point.pairing and point.pairing.moved:
            yield Mark(position, "anchor", point.pairing.moved)
        if previous is not None and previous is not now:
            yield from _changes(position, previous, now)
        previous = now


def _changes(position: int, before: Conditions, now: Conditions) -> Iterator[Mark]:
    if before.version != now.version:
        yield Mark(position, "version", f"version {_short(before.version)} to {_short(now.version)}")
    elif before.method != now.method:
        yield Mark(position, "version", f"timer {before.timer or 'unknown'} to {now.timer or 'unknown'}")
    if before.driver and now.driver and before.driver != now.driver:
        yield Mark(position, "driver", f"{before.driver} to {now.driver}")
    earlier = dict(before.software)
    # A library is listed when the worker has it loaded, so one that comes or goes is not an update.
    changed = ((name, new) for name, new in now.software if earlier.get(name, new) != new)
    if updates := [f"{name} {earlier[name]} to {new}" for name, new in changed]:
        yield Mark(position, "software", ", ".join(updates))


def _short(version: str | None) -> str:
    """asv's default version is a hash of 64 digits."""
    return version[:8] if version and len(version) == 64 else version or "unknown"
