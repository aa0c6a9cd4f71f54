"""The types in which elements are stored. Kernels tell them apart at run time, by these codes."""

from enum import IntEnum


class Format(IntEnum):
    """An element has `4 << (code >> 2)` bits."""

    int4 = 0
    uint4 = 1
    int8 = 4
    uint8 = 5
    int16 = 8
    uint16 = 9
    bfloat16 = 10
    float16 = 11
    int32 = 12
    uint32 = 13
    float32 = 14
    float64 = 16

    @property
    def bits(self) -> int:
        return 4 << (self >> 2)

    @property
    def is_integer(self) -> bool:
        return "int" in self.name


# So many products of two bytes add up to less than 2^24, so float32 sums them exactly.
EXACT_DEPTH = 512
