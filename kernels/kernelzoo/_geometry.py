"""Sizes that kernels are laid out by."""

LINE_BYTES = 64
TILE_ROWS = 6  # of a matrix product, whose sums a CPU holds in registers
# Arrays that together pass this are taken not to fit a processor's last-level cache.
CACHE_BYTES = 32 * 2**20


def ceil_div(total: int, part: int) -> int:
    return -(-total // part)


def round_up(total: int, part: int) -> int:
    return ceil_div(total, part) * part
