"""Pair counts in plain loops."""

import math

from kernelzoo.applications._shared.plain import square_between
from kernelzoo.device import Array, Device, Launch


def bind(
    device: Device,
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    counts: Array,
) -> Launch:
    def launch() -> None:
        others, weights, limits = second.tolist(), second_weights.tolist(), squared_radii.tolist()
        rows = []
        for point, own_weight in zip(first.tolist(), first_weights.tolist(), strict=True):
            pairs = [
                (square_between(point, other), weight) for other, weight in zip(others, weights, strict=True)
            ]
            rows.append(
                [
                    own_weight * math.fsum(weight for square, weight in pairs if square <= limit)
                    for limit in limits
                ]
            )
        counts[:] = [math.fsum(column) for column in zip(*rows, strict=True)]

    return launch
