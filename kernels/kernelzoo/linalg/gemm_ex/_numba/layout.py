"""The records that describe a product to compiled code, and the parts of a thread's scratch."""

import numpy as np

from kernelzoo._geometry import TILE_ROWS
from kernelzoo.linalg.gemm._blocking import BLOCK_ROW_BYTES

Place = tuple[int, int]  # an address, and the bytes from one row or panel to the next

# Every vector here is as wide as a tile's row, and so is a panel of the right factor.
WIDEST = 64  # lanes of such a vector, on any processor
# The sums of a thread wait in scratch from one slice of k to the next, for at most this much of C.
SUM_ROWS = 171 * TILE_ROWS
SUM_COLUMNS = 1024
# They lie there in strips of TILE_ROWS by a block's columns, with rows this far apart.
STRIP = BLOCK_ROW_BYTES // 4

# A matrix or an operand. Element (row, column) of a batch's item is at position
#     item * item_stride + row * row_stride + column // lanes * panel_stride + column % lanes
# or, if it is stored by columns, at item * item_stride + column * row_stride + row.
VIEW = np.dtype(
    [
        *((name, np.int64) for name in ("address", "format", "item_stride", "row_stride", "panel_stride")),
        ("by_columns", np.int64),
        ("is_in_panels", np.int64),  # reordered, and padded to whole panels
        ("is_packed", np.int64),  # already as the tiles read it, so that its strides count lanes
        # Where elements are gathered into words: how many to one, the length of k, whether the stored lines
        # run along k, and the bits of a word to flip.
        *((name, np.int64) for name in ("in_a_word", "depth", "is_along_k", "flipped")),
        ("constant", np.float64),  # the value of an operand with no address
        # A step is the three views of its operands, and the first of them holds these.
        ("action", np.int64),
        ("operands", np.int64),
    ]
)
# Positions in the array of views.
LEFT, RIGHT, RESULT, LEFT_SCALES, RIGHT_SCALES = range(5)
LEFT_STEP, RIGHT_STEP, RESULT_STEPS = 5, 8, 11

BLOCKS = ("packed_left", "packed_right", "split_left", "split_right", "gathered")
JOB = np.dtype(
    [
        *((name, np.int64) for name in ("m", "n", "k", "group_size", "is_whole", "wraps")),
        *((name, np.int64) for name in ("kind", "depth")),  # of the tiles, and of a slice; k counts lanes too
        ("block_columns", np.int64),
        ("is_direct", np.int64),  # whether the sums are C as they are
        ("offsets", np.int64),  # the address of a row of bytes that are all 128
        *((name, np.int64) for name in ("function", "product")),  # the code for an area, and for its blocks
        *((name, np.int64) for name in ("views", "scratch")),  # their lengths
        ("alpha", np.float64),
        ("beta", np.float64),
        # A task is one rectangle of one item.
        *((name, np.int64) for name in ("tasks", "share_rows", "share_columns")),
        # For a left factor of very few rows: the columns and the steps of k to stream at a time, and how
        # many elements ahead to prefetch. Otherwise 0.
        *((name, np.int64) for name in ("stream_columns", "stream_depth", "stream_ahead")),
        ("looks_up", np.int64),  # whether the stream goes through `tables`
        # Where the packed blocks and the sums start in scratch.
        *((name, np.int64) for name in (*BLOCKS, "sums")),
    ]
)

# The start of scratch.
OPERANDS = 0  # three vectors
GROUP_STRIP = OPERANDS + 3 * WIDEST  # the sums of one group
FIRST_SUMS = GROUP_STRIP  # or what a tile starts from, where signs were flipped
LINES = GROUP_STRIP + TILE_ROWS * STRIP  # 16 lines on their way to being transposed, or tables of weights
FIXED_SCRATCH = LINES + 16 * STRIP
