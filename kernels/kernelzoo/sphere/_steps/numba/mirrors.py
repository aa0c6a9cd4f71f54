"""Pairing the neighbours that mirror each other across a point's meridian.

Most filters are even or odd in that mirror. An even one can take the sum of the two, and an odd one their
difference, which halves the products. A block of filters has EVEN places for the first kind, then ODD more.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelzoo._geometry import ceil_div
from kernelzoo.sphere._grids import Values
from kernelzoo.sphere._neighbourhoods import Pattern

EVEN, ODD = 6, 3
BLOCK = EVEN + ODD  # filters that share each load: all of the usual basis
_ALIKE = 16 * np.finfo(np.float64).eps  # of a ring's largest weight


class Mirrored(NamedTuple):
    order: NDArray[np.intp]  # of the entries: in each ring the pairs side by side, and then the rest
    pair_ends: NDArray[np.int64]  # for each ring
    functions: NDArray[np.int64]  # the filter in each place of the blocks, or -1


def mirrored(pattern: Pattern, table: Values) -> Mirrored:
    owners, entries = pattern.owners.astype(np.int64), np.arange(len(table))
    distances = np.minimum(pattern.shifts, pattern.length - pattern.shifts)
    order = np.lexsort((distances, pattern.rings, owners))
    is_twin = np.all([np.diff(each[order]) == 0 for each in (distances, pattern.rings, owners)], axis=0)
    first, second = order[:-1][is_twin], order[1:][is_twin]
    largest = np.zeros(len(pattern.counts))
    np.maximum.at(largest, owners, np.abs(table).max(axis=1, initial=0))
    limit = _ALIKE * largest[owners[first], None]
    is_even, is_odd = (np.abs(table[first] - sign * table[second]) <= limit for sign in (1, -1))
    prefers_odd = is_odd.sum(axis=0) > is_even.sum(axis=0)

    blocks = ceil_div(table.shape[1], BLOCK)
    functions = np.full((blocks, BLOCK), -1)
    fits = np.where(prefers_odd, is_odd, is_even).all(axis=1)
    if prefers_odd.sum() <= blocks * ODD and (~prefers_odd).sum() <= blocks * EVEN:
        for places, chosen in ((functions[:, :EVEN], ~prefers_odd), (functions[:, EVEN:], prefers_odd)):
            places.flat[: chosen.sum()] = np.flatnonzero(chosen)
    else:
        functions.flat[: table.shape[1]], fits = range(table.shape[1]), fits & False
    rank = len(table) + entries
    rank[first[fits]] = rank[second[fits]] = first[fits]
    pairs = np.bincount(owners[first[fits]], minlength=len(pattern.counts))
    order = np.lexsort((np.isin(entries, second[fits]), rank, owners))
    return Mirrored(order, pattern.starts[:-1] + 2 * pairs, functions.ravel())
