"""The coefficients and first values of Ishioka's recurrence, which takes two degrees a step.

For an order m, let x be the cosine of the colatitude, l = m + 1 + 2k, and q[k] a multiple of P[l] / x. Then

    q[k + 1] = (slope[k] x² + intercept[k]) q[k] - q[k - 1]
    P[l] = odd[k] x q[k]
    P[l - 1] = even[k] q[k] + upper[k - 1] q[k - 1]

So a step costs two multiply-adds, and both parities are sums over the same q. Away from the equator the low
degrees of a high order are far below rounding. Each band of rings therefore starts at a step of its own.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from kernelzoo._geometry import round_up
from kernelzoo._simd import REGISTER_COUNT
from kernelzoo.device import Array, Device
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._harmonics.numba.emitting import LANES

# A block is a vector of northern rings, and a band the blocks that go through the recurrence together.
BAND_BLOCKS = 3 if REGISTER_COUNT >= 32 else 2  # each takes seven registers
BAND = BAND_BLOCKS * LANES
SLOPE, INTERCEPT, POLAR_INTERCEPT, EVEN, ODD, UPPER = range(STEP := 6)

_RESCALING = 200  # bits


class Recurrence(NamedTuple):
    steps: Array  # STEP reals each, one order after another
    offsets: Array  # of each order's steps
    # Near a pole, x² - 1 stands for x², in which the angle would be lost to rounding.
    squares: Array
    intercepts: Array  # which of the two each band takes
    reach: Array  # the number of orders that each band needs
    first_steps: Array  # (orders, bands)
    seeds: Array  # (bands, orders, 2, BAND): q before the first step, and at it


def northern_rings(rows: int) -> NDArray[np.int64]:
    """From the equator, so that what fills the last band is at the pole, where there is least to do."""
    north = (rows + 1) // 2
    return np.maximum(north - 1 - np.arange(round_up(north, BAND)), 0)


def plan_recurrence(device: Device, colatitudes: Values, degrees: int, negligible: float) -> Recurrence:
    angles = colatitudes[northern_rings(len(colatitudes))].reshape(-1, BAND).astype(np.longdouble)
    bands, orders, is_polar = len(angles), np.arange(degrees), angles[:, 0] < np.pi / 4
    squares = np.where(is_polar[:, None], -(np.sin(angles) ** 2), np.cos(angles) ** 2)
    offsets = np.append(0, np.cumsum((degrees - orders + 1) // 2))
    steps = np.empty((offsets[-1], STEP))
    for order in range(degrees):
        steps[offsets[order] : offsets[order + 1]] = _steps_of(order, offsets[order + 1] - offsets[order])
    recurrence = Recurrence(
        steps,
        offsets,
        device.upload(squares.astype(float).ravel()),
        np.where(is_polar, POLAR_INTERCEPT, INTERCEPT),
        np.zeros(bands, np.int64),
        np.zeros((degrees, bands), np.int64),
        device.empty((bands, degrees, 2, BAND), float),
    )
    _seed(recurrence, np.sin(angles).astype(float).ravel(), np.empty((3, BAND)), negligible)
    return recurrence


def _steps_of(order: int, count: int) -> NDArray[Any]:
    """In extended precision, since each scale is a product over all the steps before it."""
    degrees = np.arange(order + 1, order + 2 * count + 2, dtype=np.longdouble)
    # x P[l] = links[l + 1] P[l + 1] + links[l] P[l - 1]
    links = np.sqrt((degrees**2 - order**2) / (4 * degrees**2 - 1))
    below, above, beyond = links[:-1:2], links[1::2], links[2::2]
    jumps = above * beyond
    scales = np.concatenate([[1 / below[0]] * 2, jumps[:-1] / jumps[1:]])  # q[0] is P[m]
    for parity in (0, 1):
        scales[parity::2] = np.cumprod(scales[parity::2])
    scales, slopes = scales[:-1], scales[:-1] / (scales[1:] * jumps)
    intercepts = -slopes * (below**2 + above**2)
    return np.stack([slopes, intercepts, slopes + intercepts, scales * below, scales, scales * above], 1)


@njit(cache=True, error_model="numpy", _nrt=False)
def _seed(recurrence: Recurrence, sines: Array, values: Array, negligible: float) -> None:
    """Run each band up to where its first ring, which has the largest values, is no longer negligible.

    Until then the values share an exponent of their own, since a power of a sine can underflow.
    """
    steps, offsets, squares, intercepts, reach, first_steps, seeds = recurrence
    for band in range(len(reach)):
        first, sectoral_exponent = band * BAND, 0
        for order in range(len(first_steps)):
            growth = math.sqrt(1 + 0.5 / order)
            if order and values[2, 0] < 2.0**-_RESCALING:
                growth, sectoral_exponent = growth * 2.0**_RESCALING, sectoral_exponent - _RESCALING
            for ring in range(BAND):
                sectoral = values[2, ring] * sines[first + ring] * growth if order else (4 * math.pi) ** -0.5
                values[0, ring], values[1, ring], values[2, ring] = 0.0, sectoral, sectoral
            step, exponent = offsets[order], sectoral_exponent
            while step < offsets[order + 1] and (
                math.ldexp(abs(values[1, 0]) * steps[step, ODD], exponent) < negligible
            ):
                scale = 1.0
                if abs(values[1, 0]) > 1:
                    scale, exponent = 2.0**-_RESCALING, exponent + _RESCALING
                for ring in range(BAND):
                    factor = steps[step, SLOPE] * squares[first + ring] + steps[step, intercepts[band]]
                    following = factor * values[1, ring] - values[0, ring]
                    values[0, ring], values[1, ring] = values[1, ring] * scale, following * scale
                step += 1
            if step == offsets[order + 1]:
                break
            reach[band], first_steps[order, band] = order + 1, step - offsets[order]
            scale = math.ldexp(1.0, exponent)
            for ring in range(BAND):
                seeds[band, order, 0, ring] = values[0, ring] * scale
                seeds[band, order, 1, ring] = values[1, ring] * scale
