"""The matrix product for OpenCL and CUDA: tiles in local memory on a GPU, packed panels on a CPU."""

from typing import NamedTuple

import numpy as np

from kernelzoo import _program
from kernelzoo._geometry import TILE_ROWS, ceil_div
from kernelzoo._memory import region_of
from kernelzoo.device import Array, Device, Launch
from kernelzoo.linalg.gemm import _blocking


class Tiling(NamedTuple):
    """A work group's tile of c, its slice of k, each work item's part, and the groups on a compute unit."""

    rows: int
    columns: int
    depth: int
    item_rows: int
    item_columns: int
    resident: int

    def groups(self, m: int, n: int) -> int:
        return ceil_div(m, self.rows) * ceil_div(n, self.columns)


# By element size, largest first. None spills registers on sm_90, and each fits the 32 KiB of local memory
# that OpenCL guarantees.
TILINGS = {
    4: (Tiling(128, 128, 8, 8, 8, 2), Tiling(128, 64, 16, 8, 4, 1), Tiling(32, 32, 32, 4, 4, 2)),
    8: (Tiling(128, 64, 8, 8, 8, 2), Tiling(64, 64, 8, 4, 4, 2), Tiling(32, 32, 16, 2, 2, 2)),
}


def bind(device: Device, a: Array, b: Array, c: Array) -> Launch:
    if not device.is_gpu:
        return _bind_packed(device, a, b, c)
    return bind_tiled(device, a, b, c, (*c.shape, a.shape[1]))


def bind_tiled(device: Device, a: Array, b: Array, c: Array, shape: tuple[int, int, int]) -> Launch:
    """`shape` is m, n and k. The arrays may hold several products in turn, and may be int32."""
    m, n, k = shape
    batch, tilings = c.size // (m * n), TILINGS[a.dtype.itemsize]
    # Larger tiles reuse more, but only pay while there are enough of them to occupy the device.
    enough = (tiling for tiling in tilings if batch * tiling.groups(m, n) >= 0.9 * device.compute_units)
    tiling = next(enough, tilings[-1])
    items = (tiling.rows // tiling.item_rows) * (tiling.columns // tiling.item_columns)
    constants = {name.upper(): value for name, value in tiling._asdict().items()}
    program = _program.build(
        device,
        a.dtype,
        ("#define real int\n" if a.dtype == np.int32 else "") + _program.read(__package__, "tiled.cl"),
        ITEMS=items,
        CHUNK=_chunk((n, k), a, b, c),
        BATCHED=batch > 1,
        **constants,
    )
    groups = batch * tiling.groups(m, n)
    return device.launcher(program, "gemm", (groups,), (items,), (a, b, c, *map(np.int64, shape)))


def _chunk(row_lengths: tuple[int, int], *matrices: Array) -> int:
    """The reals in one access: 16 bytes of them if every row starts at a multiple of that, else one."""
    offsets = [length * matrices[0].dtype.itemsize for length in row_lengths]
    offsets += [region_of(matrix).start for matrix in matrices]
    return 1 if any(offset % 16 for offset in offsets) else int(16 // matrices[0].dtype.itemsize)


def _bind_packed(device: Device, a: Array, b: Array, c: Array) -> Launch:
    (m, k), n = a.shape, b.shape[1]
    itemsize = a.dtype.itemsize
    widest_tile = 2 * _program.lanes(device, a.dtype)
    shares = _blocking.share_out(m, n, k, itemsize, widest_tile, device.compute_units)
    program = _program.build(
        device,
        a.dtype,
        _program.read(__package__, "packed.cl"),
        TILE_ROWS=TILE_ROWS,
        DEPTH=_blocking.DEPTH,
        BLOCK_ROWS=_blocking.BLOCK_ROWS,
        BLOCK_COLUMNS=_blocking.BLOCK_ROW_BYTES // itemsize,
    )
    scratch = device.empty((shares.threads, shares.scratch_size), a.dtype)
    sizes = (m, n, k, shares.rows, shares.columns, shares.packed_a_size, shares.scratch_size)
    return device.launcher(
        program, "gemm", (shares.threads,), (1,), (a, b, c, scratch, *map(np.int64, sizes))
    )
