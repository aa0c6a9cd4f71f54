"""The table of a DISCO convolution: its harmonic basis, at the points of each neighbourhood."""

from functools import cache

import numpy as np

from kernelzoo.sphere._grids import Grid, Values
from kernelzoo.sphere._neighbourhoods import Neighbourhoods

NORM_MODES = ("mean", "nodal", "none")
_SMALLEST_DIVISOR = 1e-9
_ROUNDING = 1e-13  # of a position, as a share of the radius
# The basis is normalised by this very sum over the disc, not by the integral.
_RADII, _BEARINGS = 50, 200


def filter_table(near: Neighbourhoods, source: Grid, kernel_shape: tuple[int, int], norm_mode: str) -> Values:
    """A row for each entry of the pattern, and a column for each basis function."""
    table = _basis(near.distances, near.bearings, kernel_shape) / _norms(*kernel_shape)
    table *= source.weights[near.rows, None] / (2 * source.columns)
    if norm_mode == "none":
        return table
    totals = np.add.reduceat(np.abs(table), near.pattern.starts[:-1])
    divisors = totals.mean(axis=0) if norm_mode == "mean" else totals[near.pattern.owners]
    table /= np.maximum(divisors, _SMALLEST_DIVISOR)
    return table


def _basis(radii: Values, bearings: Values, kernel_shape: tuple[int, ...]) -> Values:
    window = np.cos(np.pi / 2 * radii[:, None]) ** 2
    down = window * _waves(radii * np.cos(bearings), kernel_shape[0])
    across = _waves(radii * np.sin(bearings), kernel_shape[1])
    return np.reshape(down[:, :, None] * across[:, None, :], (len(radii), -1))


def _waves(positions: Values, count: int) -> Values:
    """1, sin(pi s), cos(pi s), sin(2 pi s) and so on."""
    # A filter may be zero at all its points, and normalising would magnify the rounding of their positions.
    positions = np.where(np.abs(positions) < _ROUNDING, 0, positions)
    waves = [(np.sin if n % 2 else np.cos)((n + 1) // 2 * np.pi * positions) for n in range(count)]
    return np.stack(waves, axis=1)


@cache
def _norms(*kernel_shape: int) -> Values:
    radii = np.repeat((np.arange(_RADII) + 0.5) / _RADII, _BEARINGS)
    bearings = np.tile(2 * np.pi * np.arange(_BEARINGS) / _BEARINGS, _RADII)
    squares: Values = radii @ _basis(radii, bearings, kernel_shape) ** 2
    return np.sqrt(squares * 2 * np.pi / (_RADII * _BEARINGS))
