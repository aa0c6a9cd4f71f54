"""The entries of the feed, which are those of `kernelwatch regressions`."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple
from urllib.parse import urlencode

from kernelwatch.formatting.terminal import printable
from kernelwatch.history.regressions.branch import BranchHistory
from kernelwatch.history.regressions.text import (
    DescribedCause,
    Doubt,
    cause_as_text,
    doubt_as_text,
    doubts_in,
    open_causes,
)
from kernelwatch.history.site.shortening import cut


class FeedEntry(NamedTuple):
    title: str
    date: int  # of the commit, in seconds since 1970
    link: str
    html: str
    identity: list[str]  # without the figures, so that a reader shows it as new only once


def feed_entries(branches: Sequence[BranchHistory]) -> list[FeedEntry]:
    """The newest first."""
    entries = [_of_cause(each, len(branches) > 1) for each in open_causes(branches)]
    doubts: dict[tuple[str, str], FeedEntry] = {}
    for branch in branches:
        for doubt in doubts_in([branch]):
            doubts.setdefault((doubt.commit.hash, doubt.reason), _of_doubt(doubt, branch.name))
    return sorted([*entries, *doubts.values()], key=lambda entry: -entry.date)


def _of_cause(described: DescribedCause, names_branch: bool) -> FeedEntry:
    lines, branch = list(cause_as_text(described, names_branch)), described.branch.name
    first, last = described.commits[0], described.commits[-1]
    title = lines[0] if first is last else f"{lines[0]} {first.hash[:8]} to {last.hash[:8]}"
    link = _link(view="history", case=described.cases[0], branch=branch)
    identity = [branch, described.cause.kind, first.hash, last.hash]
    return FeedEntry(_line(title), last.date or 0, link, _html(lines), identity)


def _of_doubt(doubt: Doubt, branch: str) -> FeedEntry:
    lines, identity = list(doubt_as_text(doubt)), [doubt.commit.hash, doubt.reason]
    return FeedEntry(_line(lines[0]), doubt.commit.date or 0, _link(branch=branch), _html(lines), identity)


def _link(**parameters: str) -> str:
    return f"index.html?{urlencode(parameters, errors='replace')}"


def _line(text: str) -> str:
    """XML cannot hold most control characters."""
    return printable(cut(text) or "")


def _html(lines: Iterable[str]) -> str:
    return "<pre>{}</pre>".format("\n".join(escape(printable(line)) for line in lines))
