"""Truncation, and the factors of the Legendre functions in each pass."""

from dataclasses import dataclass, replace

import numpy as np

from kernelzoo.sphere import _checks
from kernelzoo.sphere._grids import Grid, Values

NORMS = ("ortho", "four-pi", "unnorm", "schmidt")
# Past this, a power of a sine that underflows can start a Legendre function that is not negligible.
_MOST_DEGREES_ON_FEW_ROWS = 1600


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
    if degrees > max(rows, _MOST_DEGREES_ON_FEW_ROWS):
        raise ValueError(
            f"lmax is {lmax}, which is more than the {rows} rows of {name} and than the limit of "
            f"{_MOST_DEGREES_ON_FEW_ROWS}; pass a smaller one"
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

    def factors(self) -> tuple[Values, Values, Values]:
        """By degree, by order and by row."""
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
