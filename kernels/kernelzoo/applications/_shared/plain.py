"""Distances in plain Python."""

from collections.abc import Sequence


def square_between(first: Sequence[float], second: Sequence[float]) -> float:
    # Where a product overflows to infinity, a power would raise.
    return sum((left - right) * (left - right) for left, right in zip(first, second, strict=True))
