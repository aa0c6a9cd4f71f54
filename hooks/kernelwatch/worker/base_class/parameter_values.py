"""The values of a module's parameters.

They follow from names and shapes alone, so two commits agree however they initialise the module. None is
zero or constant, which would hide a mistake in whatever it multiplies.
"""

import math
from collections.abc import Callable

import numpy as np

from kernelwatch.worker.arrays import Host

Values = Callable[[np.random.Generator], Host]


def around_one(shape: tuple[int, ...]) -> Values:
    """They suit a scale or a variance."""
    return lambda rng: rng.uniform(0.5, 1.5, shape)


def around_zero(shape: tuple[int, ...]) -> Values:
    """Their squares are below all values `around_one`, as a mean's must be below a mean square."""
    return lambda rng: rng.uniform(-0.5, 0.5, shape)


def for_a_parameter(name: str, shape: tuple[int, ...], outputs: int) -> Values:
    """A weight is scaled so that each of its `outputs` is about as large as the layer's inputs."""
    if "bias" in name.rpartition(".")[2] or name.endswith(".bias.value"):
        return around_zero(shape)
    if len(shape) < 2:
        return around_one(shape)
    deviation = math.sqrt(max(1, outputs) / max(1, math.prod(shape)))
    return lambda rng: rng.normal(0, deviation, shape)


def in_the_form_of(values: Values, like: Host) -> Values:
    """The values in the order in which `like` lies in memory, and complex if it is."""
    shape, is_complex = like.shape, like.dtype.kind == "c"
    axes = sorted(range(like.ndim), key=lambda axis: -like.strides[axis])
    is_reordered = not like.flags.c_contiguous

    def draw(rng: np.random.Generator) -> Host:
        drawn = np.reshape(values(rng) + 1j * values(rng) if is_complex else values(rng), shape)
        return (
            np.ascontiguousarray(drawn.transpose(axes)).transpose(np.argsort(axes)) if is_reordered else drawn
        )

    return draw
