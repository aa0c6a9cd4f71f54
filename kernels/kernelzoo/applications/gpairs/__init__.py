"""Weighted counts of the pairs of points within each of several radii, which are bound by comparisons.

counts[b] = sum of first_weights[i] second_weights[j], where |first[i] - second[j]|^2 <= squared_radii[b]
"""

from kernelzoo import _arguments
from kernelzoo.applications._shared import checks, styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]

_VARIANTS = (*styles.BASIC, *styles.FROM_C, "cuda/numba")


def prepare(
    variant: str,
    device: Device,
    first: Array,
    first_weights: Array,
    second: Array,
    second_weights: Array,
    squared_radii: Array,
    counts: Array,
) -> Launch:
    """Return a launch that fills the vector `counts`. The radii may be in any order."""
    bind = styles.binder(__name__, variant, device, _VARIANTS)
    _arguments.check_leading("first", first, dimensions=2)
    checks.check_points("second", second, like=first)
    _arguments.check_dimensions("squared_radii", squared_radii, 1)
    _arguments.check_matching(first.shape[:1], first.dtype, first_weights=first_weights)
    _arguments.check_matching(second.shape[:1], first.dtype, second_weights=second_weights)
    _arguments.check_matching(squared_radii.shape, first.dtype, squared_radii=squared_radii, counts=counts)
    inputs = {
        "first": first,
        "first_weights": first_weights,
        "second": second,
        "second_weights": second_weights,
        "squared_radii": squared_radii,
    }
    _arguments.check_outputs({"counts": counts}, inputs)
    return bind(*inputs.values(), counts)
