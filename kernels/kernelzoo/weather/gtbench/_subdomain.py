"""One MPI rank's part of a domain that is split along x and y."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelzoo._geometry import ceil_div
from kernelzoo.device import Launch
from kernelzoo.weather.gtbench._passes import HALO
from kernelzoo.weather.gtbench._problem import check_size

_Y, _X = 0, 2  # as axes of a field


def choose_split(size: Sequence[int], ranks: int, wanted: Sequence[int] | None = None) -> tuple[int, int]:
    """The ranks along x and y: as wanted, or else with the fewest halo cells, and then the longest rows."""
    nx, ny, nz = size
    check_size(nx, ny, nz)
    if wanted is None:
        splits = [(px, ranks // px) for px in range(1, ranks + 1) if ranks % px == 0]
    elif len(wanted) == 2 and min(wanted) >= 1 and wanted[0] * wanted[1] == ranks:
        splits = [(wanted[0], wanted[1])]
    else:
        raise ValueError(
            f"the split is {'x'.join(map(str, wanted))}; its two numbers must multiply to {ranks}, the ranks"
        )
    if fitting := [(px, py) for px, py in splits if px <= nx // HALO and py <= ny // HALO]:
        return min(fitting, key=lambda split: _widest(nx, split[0]) * _widest(ny, split[1]))
    how = f"over {ranks} ranks" if wanted is None else f"{wanted[0]}x{wanted[1]}"
    raise ValueError(
        f"{nx}x{ny}x{nz} cannot be split {how}: a rank needs at least {HALO} cells a side, "
        f"so the finest split is {nx // HALO}x{ny // HALO}"
    )


class Subdomain:
    """Every rank of an mpi4py communicator makes one, with the same `(nx, ny, nz)` and `(PX, PY)`.

    A rank's fields have halos in each direction that is split. `x` and `y` give their cells' global indices.
    """

    def __init__(self, communicator: Any, size: Sequence[int], split: Sequence[int] | None = None) -> None:
        nx, ny, nz = size
        self.split = px, py = choose_split(size, communicator.size, split)
        self._size = size
        self._grid = communicator.Create_cart((py, px), periods=(True, True))
        row, column = self._grid.coords
        self.x, own_x = _share(nx, column, px)
        self.y, own_y = _share(ny, row, py)
        self.shape = (len(self.y), nz, len(self.x))
        self.own = (own_y, slice(None), own_x)

    def cut(self, field: NDArray[Any]) -> NDArray[Any]:
        """This rank's part of a whole field, with its halos."""
        return field.take(self.y, axis=_Y).take(self.x, axis=_X)

    def gather(self, part: NDArray[Any]) -> NDArray[Any] | None:
        """The whole field on rank 0, and None on the others. Every rank must call it."""
        own_y, _, own_x = self.own
        parts = self._grid.gather((self.y[own_y][0], self.x[own_x][0], part[self.own]))
        if parts is None:
            return None
        whole = np.empty((self._size[1], part.shape[1], self._size[0]), part.dtype)
        for j, i, values in parts:
            whole[j : j + values.shape[_Y], :, i : i + values.shape[_X]] = values
        return whole

    def exchanges(self, field: NDArray[Any]) -> list[Launch]:
        """What refills a field's halos. Along x comes first, so that the corners are right too."""
        launches: list[Launch] = []
        for axis, direction, ranks in ((_X, 1, self.split[0]), (_Y, 0, self.split[1])):
            if ranks > 1:
                lower, upper = self._grid.Shift(direction, 1)
                strips = (np.s_[:HALO], np.s_[HALO : 2 * HALO], np.s_[-2 * HALO : -HALO], np.s_[-HALO:])
                low_halo, low_edge, high_edge, high_halo = (field[(np.s_[:],) * axis + (s,)] for s in strips)
                launches.append(partial(self._shift, high_edge, upper, low_halo, lower))
                launches.append(partial(self._shift, low_edge, lower, high_halo, upper))
        return launches

    def _shift(self, edge: NDArray[Any], receiver: int, halo: NDArray[Any], sender: int) -> None:
        received = halo if halo.flags.c_contiguous else np.empty(halo.shape, halo.dtype)
        self._grid.Sendrecv(np.ascontiguousarray(edge), receiver, recvbuf=received, source=sender)
        if received is not halo:
            halo[...] = received


def _widest(cells: int, ranks: int) -> int:
    return ceil_div(cells, ranks) + (2 * HALO if ranks > 1 else 0)


def _share(cells: int, position: int, ranks: int) -> tuple[NDArray[np.intp], slice]:
    first, end, halo = cells * position // ranks, cells * (position + 1) // ranks, HALO if ranks > 1 else 0
    return np.arange(first - halo, end + halo) % cells, slice(halo, halo + end - first)
