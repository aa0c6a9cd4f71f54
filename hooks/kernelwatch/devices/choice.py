"""Choosing one of several devices."""

from collections.abc import Sequence

from kernelwatch.errors import BadInputError


def choose(labels: Sequence[str], wanted: str | None, setting: str) -> int:
    """The position of the device that `wanted` gives by number or by part of its label; else the first."""
    if wanted is None:
        return 0
    if wanted.isdecimal() and int(wanted) < len(labels):
        return int(wanted)
    # A single digit is a position, though it may well be part of a model's name too.
    if not (wanted.isdecimal() and len(wanted) == 1):
        for position, label in enumerate(labels):
            if wanted.casefold() in label.casefold():
                return position
    choices = ", ".join(f"{position} = {label}" for position, label in enumerate(labels))
    raise BadInputError(f"unknown {setting} {wanted!r}; choose from: {choices}")
