"""The matrix product for Numba, laid out as `_blocking` says. It packs b, and reads a where it lies."""

from kernelzoo._block_product import block_product, multiply_blocks, strip_bytes
from kernelzoo._callbacks import Frame, arguments_of, in_parallel
from kernelzoo._simd import address_of, lanes, load_part, prefetch, store
from kernelzoo._tile import ROW, ROW_BYTES, tile_width
from kernelzoo.device import Array, Device, Launch
from kernelzoo.linalg.gemm._blocking import GAP_BYTES, block_for, share_out

_ROWS_AHEAD = 8


def bind(device: Device, a: Array, b: Array, c: Array) -> Launch:
    (m, k), n, size = a.shape, b.shape[1], a.itemsize
    shares = share_out(m, n, k, size, tile_width(a.dtype), device.compute_units, packs_a=False)
    depth, row_bytes = block_for(k, shares.columns * size, ROW_BYTES)
    depth, columns = min(k, depth), row_bytes // size
    length = depth * columns + (strip_bytes(depth, size) + GAP_BYTES) // size
    scratch = device.empty((shares.threads, length), a.dtype)
    sizes = (shares.rows, shares.columns), (depth, columns)
    return in_parallel(_multiply_share, shares.threads, block_product(a.dtype), a, b, c, scratch, *sizes)


def _multiply_share(thread: int, frame: Frame) -> None:
    product, a, b, c, scratch, (share_rows, share_columns), (block_depth, block_columns) = arguments_of(frame)
    (m, n), k, size, width = c.shape, len(b), c.itemsize, lanes(c, ROW)
    across, packed = (n + share_columns - 1) // share_columns, thread * scratch.shape[1]
    top, first_column = thread // across * share_rows, thread % across * share_columns
    rows, end_column = min(share_rows, m - top), min(first_column + share_columns, n)
    spare = address_of(scratch, packed + block_depth * block_columns)
    for front in range(0, k, block_depth):
        depth = min(block_depth, k - front)
        for left in range(first_column, end_column, block_columns):
            columns = min(block_columns, end_column - left)
            for step in range(depth):
                for column in range(0, columns, width):
                    start = (front + step) * n + left + column
                    for line in range(0, width, 64 // size):
                        prefetch(b, start + _ROWS_AHEAD * n + line)
                    values = load_part(b, start, columns - column, ROW)
                    store(scratch, packed + column * depth + step * width, values)
            multiply_blocks(
                product,
                (rows, columns, depth),
                (address_of(a, top * k + front), k * size, size, spare),
                (address_of(scratch, packed), ROW_BYTES, depth * ROW_BYTES, 0),
                (address_of(c, top * n + left), n * size, front),
                (0, 0, 0, 0),
            )
