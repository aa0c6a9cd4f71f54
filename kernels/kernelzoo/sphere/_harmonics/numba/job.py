"""What the two stages of a pass are given."""

from typing import NamedTuple

from kernelzoo.device import Array
from kernelzoo.sphere._harmonics.numba.emitting import LANES

# A spectrum has four vectors for each block and order: the real and imaginary parts of what is even about the
# equator, and then of what is odd.
PARTS = 4
ENTRY = PARTS * LANES


class Job(NamedTuple):
    itemsize: int  # of the caller's reals
    columns: int
    degrees: int
    rows: Array  # (blocks, 2, LANES): where the northern and southern rings start in a field
    by_ring: Array  # (blocks, 2, LANES): the factors of the even and the odd part
    by_degree: Array
    by_order: Array
    pitch: int  # from one block's spectrum to the next
