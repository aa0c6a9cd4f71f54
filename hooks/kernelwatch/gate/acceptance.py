"""Accepting an intended change: by a flag, by a line in a commit message, or by a raised version."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kernelwatch.model.cases import Case
from kernelwatch.model.errors import BadInputError

KEY = "Kernelwatch-Accept"
_LINE = re.compile(rf"^[ \t]*{KEY}[ \t]*:[ \t]*(\S.*?)\s*$", re.IGNORECASE | re.MULTILINE)
_LONGEST_LINE = 400


class Acceptance(NamedTuple):
    pattern: re.Pattern[str]
    source: str  # where a reviewer finds it

    def covers(self, names: Iterable[str]) -> bool:
        return any(map(self.pattern.search, names))


def typed(patterns: Iterable[str]) -> list[Acceptance]:
    return [Acceptance(_compiled(text), f"--accept {text}") for text in patterns]


def in_messages(messages: Iterable[tuple[str, str]]) -> tuple[list[Acceptance], list[str]]:
    """The acceptances in (hash, message) pairs, and notes. A faulty line may be pushed, so is only noted."""
    acceptances, notes = [], []
    for commit, message in messages:
        for text in _LINE.findall(message):
            try:
                acceptances.append(Acceptance(_compiled(text), f"{KEY}: {text} in {commit[:10]}"))
            except BadInputError as error:
                notes.append(f"The line {KEY} in {commit[:10]} accepts nothing: {error}.")
    return acceptances, notes


def source_for(case: Case, acceptances: Iterable[Acceptance]) -> str | None:
    names = (case.name, case.asv_name)
    return next((each.source for each in acceptances if each.covers(names)), None)


def pattern_for(name: str) -> str:
    """A one-line regular expression that matches only this name."""
    escaped = re.sub(r"([\\.^$*+?{}\[\]|()])", r"\\\1", name)
    return "^" + "".join(char if char.isprintable() else ascii(char)[1:-1] for char in escaped) + "$"


def lines_for(patterns: Sequence[str]) -> Iterator[str]:
    """The lines to add to a commit message in order to accept these patterns."""
    line: list[str] = []
    for pattern in dict.fromkeys(patterns):
        if line and sum(map(len, [*line, pattern])) > _LONGEST_LINE:
            yield f"{KEY}: {'|'.join(line)}"
            line = []
        line.append(pattern)
    if line:
        yield f"{KEY}: {'|'.join(line)}"


def is_raised(before: Case, after: Case) -> bool:
    """Whether the version rose. A lower one (a stale branch) or a digest (any edit) does not count."""
    if after.version is None or _is_digest(after):
        return False
    return before.version is None or _is_digest(before) or _rank(after.version) > _rank(before.version)


def _is_digest(case: Case) -> bool:
    return bool(re.search(f"[0-9a-f]{{{case.source.digest_digits},}}", case.version or ""))


def _rank(version: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), version)


def _compiled(text: str) -> re.Pattern[str]:
    if not text.strip():  # as from a variable that is not set; it would accept everything
        raise BadInputError("an empty pattern cannot be accepted; name the cases")
    try:
        return re.compile(text)
    except re.error as error:
        raise BadInputError(f"{text!r} is no regular expression: {error}") from None
