"""The parts of a sentence that says what differs between two commits."""

import re
from collections.abc import Sequence

_LONGEST_NAME = 100
_MOST_LISTED = 3


def quoted(name: str) -> str:
    """The name on one line and between backticks, so that the reports keep it as text."""
    name = re.sub(r"\s+", " ", name.replace("`", "'")).strip()
    return f"`{name[:_LONGEST_NAME]}...`" if len(name) > _LONGEST_NAME else f"`{name}`"


def names_quoted_in(sentence: str) -> list[str]:
    """The names of Python's that `quoted` has put into it."""
    return [each for each in sentence.split("`")[1::2] if re.fullmatch(r"[\w.]+", each)]


def listed(texts: Sequence[str], most: int = _MOST_LISTED, conjunction: str = "and") -> str:
    if len(texts) > most + 1:
        texts = [*texts[:most], f"{len(texts) - most} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def moved(base: float, head: float) -> str:
    return "rose" if head > base else "fell"


def shares_moved(base: float, head: float) -> str:
    return f"{moved(base, head)} from {base:.0%} to {head:.0%}"
