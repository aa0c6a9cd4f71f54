"""Distances in plain Python."""

from collections.abc import Sequence


def square_between(first: Sequence[float], second: Sequence[float]) -> float:
    return sum((left - right) ** 2 for left, right in zip(first, second, strict=True))
