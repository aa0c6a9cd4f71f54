"""What the two stages of a pass are given."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelzoo._geometry import ceil_div, round_up
from kernelzoo.device import Array
from kernelzoo.sphere._harmonics.numba.emitting import LANES
from kernelzoo.sphere._harmonics.numba.recurrence import northern_rings
from kernelzoo.sphere._harmonics.tables import Table

# A spectrum has four vectors for each block and order: the real and imaginary parts of what is even about the
# equator, and then of what is odd.
PARTS = 4
ENTRY = PARTS * LANES


class Job(NamedTuple):
    analyses: bool
    # The caller's arrays are addresses, so that their dtype and flags need no compilation of their own.
    field: int
    coefficients: int
    itemsize: int
    field_bytes: int
    columns: int
    degrees: int
    rows: Array  # (blocks, 2, LANES): where the northern and southern rings start in a field
    by_ring: Array  # (blocks, 2, LANES): the factors of the even and the odd part
    by_degree: Array
    by_order: Array
    pitch: int  # from one block's spectrum to the next
    nans: int  # where a spectrum has a real for each order: NaN if its coefficients are not finite, or else 0


def plan_job(table: Table, field: Array, coefficients: Array, analyses: bool) -> Job:
    (by_degree, by_order, by_row), grid = table.factors(), table.grid
    north, in_bands = ceil_div(grid.rows, 2), northern_rings(grid.rows)
    rings = in_bands[: round_up(north, LANES)]
    weights = by_row[rings]
    if analyses:
        weights /= 2  # the FFT of two rings at once gives twice their spectra
        weights[north:] = 0  # these repeat the ring at the pole
        weights[0] /= 1 + grid.rows % 2  # the equator is its own mirror image
    pitch = (table.degrees | 1) * ENTRY  # odd, so that the blocks do not share sets of a cache
    return Job(
        analyses=analyses,
        field=field.ctypes.data,
        coefficients=coefficients.ctypes.data,
        itemsize=field.itemsize,
        field_bytes=grid.rows * grid.columns * field.itemsize,
        columns=grid.columns,
        degrees=table.degrees,
        rows=_in_blocks(rings, grid.rows - 1 - rings) * grid.columns,
        by_ring=_in_blocks(weights, weights * np.cos(grid.colatitudes[rings])),
        by_degree=by_degree,
        by_order=by_order,
        pitch=pitch,
        nans=len(in_bands) // LANES * pitch,
    )


def _in_blocks(*pair: NDArray[Any]) -> NDArray[Any]:
    return np.stack([each.reshape(-1, LANES) for each in pair], 1)
