"""Which input points lie within a cutoff of each output point.

Where one grid has `phases` times the columns of the other, each of its rows is dealt into that many rings,
so all rings have one length. A point's neighbours are then the same rings for all of its own ring, each
turned by a fixed shift, and one short list serves the whole ring.
"""

import math
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelzoo.sphere._grids import Grid, Values

Indices = NDArray[np.int32]

RADIUS_FACTOR = 1.001  # keeps points that lie at exactly the cutoff inside it
MOST_ENTRIES = 2**24


class Pattern(NamedTuple):
    """Column `a` of ring `r` reads column `a + shifts[e]` of `rings[e]`, for each of its entries e."""

    starts: Indices  # of each ring's entries, and then the end of the last
    rings: Indices
    shifts: Indices
    length: int  # of a ring, around which the columns wrap

    @property
    def counts(self) -> Indices:
        return np.diff(self.starts)

    @property
    def owners(self) -> Indices:
        """The ring that each entry belongs to."""
        return np.repeat(np.arange(len(self.counts), dtype=np.int32), self.counts)

    def entries(self, rings: range) -> slice:
        return slice(self.starts[rings.start], self.starts[rings.stop])

    def part(self, rings: range) -> "Pattern":
        starts, entries = self.starts[rings.start : rings.stop + 1], self.entries(rings)
        return Pattern(starts - starts[0], self.rings[entries], self.shifts[entries], self.length)

    def transposed(self, rings: range) -> tuple["Pattern", NDArray[np.intp]]:
        """Who reads each of these rings, which cover all that are read; and the entries' old positions."""
        order = np.argsort(self.rings, kind="stable")
        starts = np.searchsorted(self.rings[order], np.arange(rings.start, rings.stop + 1)).astype(np.int32)
        return Pattern(starts, self.owners[order], -self.shifts[order] % self.length, self.length), order


class Neighbourhoods(NamedTuple):
    pattern: Pattern
    # For each entry:
    rows: Indices  # of the input grid
    distances: Values  # as a share of the radius
    bearings: Values


def find_neighbourhoods(source: Grid, target: Grid, theta_cutoff: float | None) -> Neighbourhoods:
    if theta_cutoff is None:
        theta_cutoff = math.pi / ((target if source.columns >= target.columns else source).rows - 1)
    if not isinstance(theta_cutoff, Real) or not 0 < theta_cutoff < math.inf:
        raise ValueError(f"theta_cutoff is {theta_cutoff!r}; expected a positive angle, in radians")
    radius = RADIUS_FACTOR * theta_cutoff
    length = min(source.columns, target.columns)
    neighbours, starts = [], [0]
    for row, colatitude in enumerate(target.colatitudes):
        for column in range(target.columns // length):
            neighbours.append(_within(radius, colatitude, 2 * math.pi * column / target.columns, source))
            starts.append(starts[-1] + len(neighbours[-1][0]))
            if starts[-1] == starts[-2]:
                raise ValueError(
                    f"theta_cutoff is {theta_cutoff:.4g}, which leaves the neighbourhood of "
                    f"output row {row}, column {column} empty; pass a larger one"
                )
            if starts[-1] > MOST_ENTRIES:
                raise ValueError(
                    f"theta_cutoff is {theta_cutoff:.4g}, which puts more than the limit of {MOST_ENTRIES} "
                    "points into the neighbourhoods of one meridian; pass a smaller one"
                )
    rows, columns, distances, bearings = map(np.concatenate, zip(*neighbours, strict=True))
    shifts, phases = np.divmod(columns, source.columns // length)
    rings = rows * (source.columns // length) + phases
    pattern = Pattern(np.array(starts, np.int32), rings.astype(np.int32), shifts.astype(np.int32), length)
    return Neighbourhoods(pattern, rows, distances / radius, bearings)


def _within(
    radius: float, colatitude: float, longitude: float, grid: Grid
) -> tuple[NDArray[np.intp], NDArray[np.intp], Values, Values]:
    """The rows, columns, distances and bearings of the grid's points around a centre."""
    (band,) = np.nonzero(np.abs(grid.colatitudes - colatitude) <= RADIUS_FACTOR * radius)
    sines, apart = np.sin(grid.colatitudes[band, None]), grid.colatitudes[band, None] - colatitude
    longitudes = 2 * np.pi * np.fft.fftfreq(grid.columns) - longitude
    # The points, turned so that the centre is the north pole. Small angles keep their digits in this form.
    sag = 2 * sines * np.sin(longitudes / 2) ** 2
    x = np.sin(apart) - math.cos(colatitude) * sag
    y = sines * np.sin(longitudes)
    z = np.cos(apart) - math.sin(colatitude) * sag
    distances = np.arctan2(np.sqrt(x * x + y * y), z)
    inside = np.nonzero(distances <= radius)
    return band[inside[0]], inside[1], distances[inside], np.arctan2(y[inside], x[inside])
