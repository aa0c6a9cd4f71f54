"""What the numba-dpex variants share.

Its array expressions cannot slice, reduce or assign to an array, so dpnp does those around them.
They also misread a view of a column, and get a copy.
"""

import warnings
from functools import partial
from typing import Any

import numba_dpex
from numba import njit
from numba.core.errors import NumbaIRAssumptionWarning

from kernelzoo.device import Launch

# A Python function of one element becomes part of the loop that calls it.
loop_body = njit(inline="always")
warnings.simplefilter("ignore", NumbaIRAssumptionWarning)  # which that inlining sets off, on correct code


def launcher(kernel: Any, extents: tuple[int, ...], *arguments: Any) -> Launch:
    """One work item for each index."""
    return partial(numba_dpex.call_kernel, kernel, numba_dpex.Range(*extents), *arguments)
