"""Truncation, and the Legendre functions with the factors of each pass."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelzoo.sphere import _checks
from kernelzoo.sphere._grids import Grid, Values

NORMS = ("ortho", "four-pi", "unnorm", "schmidt")
MOST_ENTRIES = 2**30


def resolve_degrees(name: str, shape: tuple[int, ...], grid: str, lmax: int | None, mmax: int | None) -> int:
    """The number of degrees that are kept, which is also the number of orders."""
    rows, columns = shape[-2:]
    exact = {"equiangular": (rows + 1) // 2, "legendre-gauss": rows, "lobatto": rows - 1}
    _checks.check_choice("grid", grid, exact)
    orders = columns // 2 + 1
    lmax, mmax = exact[grid] if lmax is None else lmax, orders if mmax is None else mmax
    _checks.check_count("lmax", lmax)
    _checks.check_count("mmax", mmax)
    degrees = int(min(lmax, mmax))
    if degrees > orders:
        raise ValueError(f"mmax is {mmax}, but the {columns} columns of {name} hold only {orders} orders")
    if degrees**2 * rows > MOST_ENTRIES:
        raise ValueError(
            f"lmax is {lmax}, which with the {rows} rows of {name} makes a table of more than the limit of "
            f"{MOST_ENTRIES} entries; pass a smaller one"
        )
    return degrees


@dataclass(frozen=True)
class Table:
    """What a pass multiplies by, between the coefficients and an unnormalised real FFT or its inverse."""

    grid: Grid
    degrees: int
    norm: str
    csphase: bool
    inverse: bool
    backward: bool = False

    def adjoint(self) -> "Table":
        return replace(self, backward=True)

    def values(self, rows: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """(degrees, orders, rows), for so many rows from the north. It is zero where order > degree."""
        by_degree, by_order, by_row = self._factors()
        colatitudes = self.grid.colatitudes[:rows]
        cosines, sines = np.cos(colatitudes), np.sin(colatitudes)
        table = np.zeros((self.degrees, self.degrees, rows), dtype)
        older, old = np.zeros((2, self.degrees, rows))
        old[0] = (4 * np.pi) ** -0.5
        for degree in range(self.degrees):
            if degree:
                squares = np.arange(degree)[:, None] ** 2
                rise = np.sqrt((4 * degree**2 - 1) / (degree**2 - squares))
                fall = np.sqrt(((degree - 1) ** 2 - squares) / (4 * (degree - 1) ** 2 - 1))
                older[:degree] = rise * (cosines * old[:degree] - fall * older[:degree])
                older[degree] = np.sqrt(1 + 0.5 / degree) * sines * old[degree - 1]
                older, old = old, older
            entries = by_degree[degree] * by_order[: degree + 1, None] * by_row[:rows] * old[: degree + 1]
            # Near a pole these fall far below rounding, and their subnormal products would be slow.
            table[degree, : degree + 1] = np.where(np.abs(entries) < np.finfo(dtype).eps ** 2, 0, entries)
        return table

    def _factors(self) -> tuple[Values, Values, Values]:
        counting = np.arange(self.degrees)
        by_degree = np.full(self.degrees, 1.0 if self.norm == "ortho" else np.sqrt(4 * np.pi))
        if self.norm == "schmidt":
            by_degree /= np.sqrt(2 * counting + 1)
        by_order = (-1.0 if self.csphase else 1.0) ** counting
        # An inverse real FFT counts most orders twice, and the FFT does not. An adjoint makes up for that.
        copies = np.where((2 * counting % self.grid.columns == 0) | (not self.backward), 1, 2)
        if self.inverse:
            return 1 / by_degree, by_order * copies, np.ones(self.grid.rows)
        return by_degree, by_order / copies, 2 * np.pi / self.grid.columns * self.grid.weights
