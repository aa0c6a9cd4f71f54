"""How a CPU's matrix product is cut into threads' shares and cache-sized blocks.

A thread owns a rectangle of c. For each slice along k it packs b a block at a time, into panels as wide as a
tile. The block streams from the second-level cache past TILE_ROWS of a, and a tile of c accumulates in
registers. OpenCL packs a as well, up to BLOCK_ROWS at a time.
"""

from typing import NamedTuple

from kernelzoo._geometry import LINE_BYTES, TILE_ROWS, ceil_div, round_up

DEPTH = 256
BLOCK_ROWS = 342 * TILE_ROWS
BLOCK_ROW_BYTES = 1024  # of b, so that a block fills half of a 512 KiB cache
# Left unused after a thread's scratch. With less, a Zen 3 took up to 25% longer: its prefetcher seems to
# follow the stride of the panels for a whole block past the end, and to take the next thread's cache lines.
GAP_BYTES = DEPTH * BLOCK_ROW_BYTES
MOST_DEPTH = 4 * DEPTH
_WIDE_TILE_BYTES = 256  # of a row, with AVX-512


class Shares(NamedTuple):
    rows: int
    columns: int
    threads: int
    # Each thread's scratch holds a block of a, then a block of b. Both are whole cache lines.
    packed_a_size: int
    scratch_size: int


def block_for(k: int, row_bytes: int, tile_bytes: int, packs: bool = True) -> tuple[int, int]:
    """The depth and the bytes in a row of b's blocks, in a share whose rows have `row_bytes`.

    Narrow tiles find their rows of a in the first-level cache, so a block is as wide as it can be. A wide
    tile's panel flushes that cache anyway. Its blocks are as deep as they can be, to pass over c less often.
    Such processors have 1 MiB. A block takes half, or a quarter if the next one is fetched meanwhile.
    """
    row_bytes = min(row_bytes, BLOCK_ROW_BYTES)
    if tile_bytes < _WIDE_TILE_BYTES:
        return min(MOST_DEPTH, DEPTH * (BLOCK_ROW_BYTES // row_bytes)), row_bytes
    depth, block_bytes = min(MOST_DEPTH, round_up(k, DEPTH)), (1 + packs) * DEPTH * BLOCK_ROW_BYTES
    return depth, min(row_bytes, block_bytes // depth // tile_bytes * tile_bytes)


def share_out(
    m: int, n: int, k: int, itemsize: int, tile_columns: int, threads: int, packs_a: bool = True
) -> Shares:
    """Cut c into at most `threads` rectangles of whole tiles, with the least work in each."""

    def rectangle(down: int) -> tuple[int, int]:
        return round_up(ceil_div(m, down), TILE_ROWS), round_up(ceil_div(n, threads // down), tile_columns)

    def cost(shape: tuple[int, int]) -> float:
        rows, columns = shape
        packing_cost = 16  # of one element, in multiply-adds
        # Where threads share rows of c, the prefetcher of one takes cache lines that another is writing.
        # That matters less if the slices along k are deeper.
        slice_depth, _ = block_for(k, columns * itemsize, tile_columns * itemsize)
        sharing_cost = 1 + 0.05 * DEPTH / slice_depth if columns < n else 1
        return (rows * columns + packing_cost * (rows * packs_a + columns)) * sharing_cost

    rows, columns = min(map(rectangle, range(1, threads + 1)), key=cost)
    depth = min(k, DEPTH)
    packed_a_size = round_up(min(rows, BLOCK_ROWS) * depth, LINE_BYTES // itemsize)
    packed_b_size = round_up(min(columns, BLOCK_ROW_BYTES // itemsize) * depth, LINE_BYTES // itemsize)
    used = ceil_div(m, rows) * ceil_div(n, columns)
    return Shares(rows, columns, used, packed_a_size, packed_a_size + packed_b_size)
