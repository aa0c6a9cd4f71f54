"""The cyclic tridiagonal system of a column, as every variant solves it.

Both vertical operators are Crank-Nicolson steps. With x as half the increment of a field p, row k is

    (1 + below + above) x[k] - below x[k-1] - above x[k+1] = below (p[k-1] - p[k]) + above (p[k+1] - p[k])

Advection has below = z w[k] and above = -z w[k+1]. Diffusion has `mixing` for both. Solving for the
increment keeps the solver's rounding small beside p.

With n as the top level, one upward sweep turns each row k < n into

    x[k] = constant + of_next x[k+1] + of_top x[n]

and substitutes it into an expression of the same form for x[0]. Row n then gives x[n], and one downward
sweep gives the rest. There is no pivoting: the system is diagonally dominant for diffusion, and for
advection while a step moves nothing further than one level.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def negligible(dtype: np.dtype[Any]) -> Any:
    """The weights that tie a column's ends together decay from level to level, and count as zero below this.

    They would otherwise pass through the subnormal numbers, which are many times slower on a CPU.
    """
    return np.finfo(dtype).eps ** 2


def factor_diffusion(mixing: float, nz: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """What all columns share, a row a level: `of_next`, `of_top`, and the weight of `constant` in x[0].

    The top level's first entry is what x[n] takes in place of `of_next`.
    """
    factors = np.zeros((nz, 3))
    of_next, of_top, bottom_of_next, bottom_of_top = 0.0, 1.0, 1.0, 0.0
    for level in factors[:-1]:
        of_next = mixing / (1 + mixing * (2 - of_next))
        of_top *= of_next
        level[:] = of_next, of_top, bottom_of_next
        bottom_of_top += bottom_of_next * of_top
        bottom_of_next *= of_next
    factors[:, 1:][factors[:, 1:] < negligible(dtype)] = 0
    factors[-1, 0] = mixing / (1 + mixing * (2 - of_next - of_top - bottom_of_next - bottom_of_top))
    return factors.astype(dtype)
