"""References that are too costly to compute whole."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_FEWEST_POSITIONS = 4096
_POSITIONS_PER_LINE = 2
_CHUNK = 256  # positions a call, so that a reference which gathers whole rows stays small


@dataclass(frozen=True)
class Sampled:
    shape: tuple[int, ...]
    index: tuple[NDArray[np.intp], ...]
    values: NDArray[Any]


def known_values(reference: NDArray[Any] | Sampled) -> NDArray[Any]:
    return reference.values if isinstance(reference, Sampled) else reference


def sampled(shape: Sequence[int], compute: Callable[..., NDArray[Any]]) -> Sampled:
    """A reference at some positions only, for an output that is too costly to compute whole.

    For a matrix product:

        def reference(self, a, b):
            shape = len(a), b.shape[1]
            return {"c": sampled(shape, lambda rows, columns: np.vecdot(a[rows], b.T[columns]))}

    The positions depend on the shape alone, and touch every index of every axis: each row, and each column.
    The output is compared at those. Everywhere else it is still checked for unwritten elements.

    Args:
        shape: That of the whole output.
        compute: It takes one array of indices for each axis, and returns the true value at each of those
            positions. It is called several times, with a few hundred positions each time.
    """
    count = max(_FEWEST_POSITIONS, _POSITIONS_PER_LINE * max(shape))
    generator = np.random.default_rng(list(shape))
    index = tuple(generator.permutation(np.arange(count) % extent) for extent in shape)
    chunks = [compute(*(axis[start : start + _CHUNK] for axis in index)) for start in range(0, count, _CHUNK)]
    return Sampled(tuple(shape), index, np.concatenate(chunks))
