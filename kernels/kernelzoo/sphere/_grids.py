"""Where a grid's rows lie, and their quadrature weights."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from kernelzoo.sphere._checks import check_choice

Values = NDArray[np.float64]


class Grid(NamedTuple):
    """Every kind is symmetric about the equator."""

    colatitudes: Values  # from north to south
    weights: Values  # for integrals over cos(colatitude), so they add up to 2
    columns: int

    @property
    def rows(self) -> int:
        return len(self.colatitudes)


def make_grid(argument: str, kind: str, shape: tuple[int, ...]) -> Grid:
    """The grid of a field of this shape. `argument` is the caller's name for `kind`."""
    check_choice(argument, kind, _RULES)
    return Grid(*_RULES[kind](shape[-2]), shape[-1])


def _clenshaw_curtis(rows: int) -> tuple[Values, Values]:
    gaps = rows - 1
    # Rounded once, since a function of degree l multiplies an angle's error by l.
    colatitudes = np.linspace(0, np.arccos(np.longdouble(-1)), rows).astype(float)
    waves = np.arange(1, gaps // 2 + 1)
    amplitudes = np.where(2 * waves == gaps, 1, 2) / (4 * waves**2 - 1)
    # 1 - sum(amplitude * cos(2 * wave * colatitude)) would cancel at the poles. These terms are all positive.
    remainder = 1 / gaps if gaps % 2 else gaps / (gaps**2 - 1)
    weights = 2 / gaps * (remainder + 2 * np.sin(np.outer(colatitudes, waves)) ** 2 @ amplitudes)
    weights[[0, -1]] /= 2
    return colatitudes, weights


def _gauss(rows: int) -> tuple[Values, Values]:
    cosines, weights = legendre.leggauss(rows)
    return np.arccos(-cosines), weights


def _lobatto(rows: int) -> tuple[Values, Values]:
    """Newton's method on (1 - x^2) P'(x), from the Chebyshev points."""
    degree = rows - 1
    polynomial, lower = legendre.Legendre.basis(degree), legendre.Legendre.basis(degree - 1)
    cosines = np.cos(np.linspace(0, np.pi, rows))
    for _ in range(8):  # the error is squared each time, and reaches rounding in five
        cosines[1:-1] -= (cosines - lower(cosines) / polynomial(cosines))[1:-1] / rows
    return np.arccos(cosines), 2 / (rows * degree * polynomial(cosines) ** 2)


_RULES: dict[str, Callable[[int], tuple[Values, Values]]] = {
    "equiangular": _clenshaw_curtis,
    "legendre-gauss": _gauss,
    "lobatto": _lobatto,
}
