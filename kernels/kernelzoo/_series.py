"""The polynomials behind exp, log, erf and the sine, for both the Numba and the C versions.

Each interpolates the function in its comment at the Chebyshev nodes of the interval, computed to 60 digits
by `mpmath.chebyfit(function, interval, terms)`. The constant term comes first.
"""

from typing import NamedTuple


class Series(NamedTuple):
    single: tuple[float, ...]
    double: tuple[float, ...]


# (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2
EXP = Series(
    (0.5, 0.16666578, 0.041666556, 0.008363173, 0.0013926176),
    (
        0.5000000000000001,
        0.16666666666666669,
        0.041666666666624164,
        0.008333333333330065,
        0.0013888888917196719,
        0.00019841269863040545,
        2.4801521322368692e-05,
        2.7557268480310024e-06,
        2.7620075879983367e-07,
        2.5100375832561234e-08,
    ),
)

# (2 atanh(s) / s - 2) / s^2 in powers of s^2, for 0 <= s <= (sqrt(2) - 1) / (sqrt(2) + 1)
LOG = Series(
    (0.66666687, 0.3998878, 0.2957995),
    (
        0.666666666666667,
        0.39999999999899505,
        0.28571428625975487,
        0.2222221113479508,
        0.18182889125261723,
        0.15331721600556042,
        0.14616449685043406,
    ),
)

# (exp(z^2) erfc(z) - 1) / w in powers of w = z / (z + ERF_PIVOT), for 0 <= z <= 4 (single) or 6 (double).
# From there to ERF_LIMIT, exp(-z^2) is too small for the polynomial's error to show; past it erf rounds to 1.
ERF = Series(
    (-3.3851376, 5.61486, -5.695855, 3.1805341, -0.35356423, -0.65565926, 0.30041307),
    (
        -3.3851375012865383,
        5.614862498713827,
        -5.695962509058269,
        3.1823874785455057,
        -0.36905766493573744,
        -0.5882360917760541,
        0.1477088878602181,
        0.15728707660887267,
        -0.023358357558556857,
        -0.047161443740130114,
        -0.020908384403659643,
        0.046289640731020695,
        -0.04798107347516289,
        0.0685701329603137,
        -0.06171115166062304,
        0.027009591513133955,
        -0.004600617835350312,
    ),
)
ERF_PIVOT = 3.0
ERF_LIMIT = 6.0

# sin(2 pi t) / t in powers of t^2, for |t| <= 1/4
SINE = Series(
    (6.2831855, -41.341682, 81.60248, -76.58117, 39.759827),
    (
        6.283185307179586,
        -41.341702240399755,
        81.60524927607362,
        -76.70585975282492,
        42.058693925428685,
        -15.0946416761179,
        3.8199280942271643,
        -0.7177337921413454,
        0.10089695501646812,
    ),
)

# ln(2) in two parts. The first has nine bits, so its product with any exponent is exact.
LN2_HIGH = 0.693359375
LN2_LOW = -2.1219444005469058e-4
