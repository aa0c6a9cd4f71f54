"""Other sizes of a case. Each whole number in a size, such as those of `180x360_c64`, is a dimension."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

_LEADING = re.compile(r"\d+(x\d+)*")
_NUMBER = re.compile(r"(?<![\d.])\d+(?![\d.])")
_NO_DIMENSION = re.compile(r"(?<=_)([0-9a-f]{10,}|(bf|fp|u?int|b?float)\d+)(?=_|$)")  # digests, dtypes
# Enough for several blocks and work groups, and few enough that a probe takes about a millisecond.
MOST_CELLS = 2**15
_SHORTEST_REDUCED = 8  # along a shorter axis, sums cancel by chance
# Common limits on a row are the largest work group, and what fits in shared memory.
_LONG, _WIDE, _LONGEST = 2**10, 2**13, 2**18


def dimensions_of(size: str) -> list[int]:
    return [int(each[0]) for each in _numbers_in(size)]


def with_dimensions(size: str, dimensions: Sequence[int]) -> str:
    for number, dimension in reversed(list(zip(_numbers_in(size), dimensions, strict=True))):
        size = f"{size[: number.start()]}{dimension}{size[number.end() :]}"
    return size


def with_dimension(size: str, axis: int, dimension: int) -> str:
    dimensions = dimensions_of(size)
    dimensions[axis] = dimension
    return with_dimensions(size, dimensions)


def cells_in(size: str) -> int:
    return math.prod(max(1, each) for each in dimensions_of(size))


def reduced(size: str, most_cells: float, kept_axes: Sequence[int] = ()) -> str:
    """The size with its largest dimension halved again and again, which keeps round numbers round."""
    dimensions = dimensions_of(size)
    free = [axis for axis in range(len(dimensions)) if axis not in kept_axes]
    while free and math.prod(max(1, each) for each in dimensions) > most_cells:
        if dimensions[largest := max(free, key=dimensions.__getitem__)] < 2 * _SHORTEST_REDUCED:
            break
        dimensions[largest] //= 2
    return with_dimensions(size, dimensions)


def small_sizes(size: str) -> list[str]:
    """The sizes at which to probe strides and values, by preference. A kernel may fix all but its first."""
    later_axes = range(1, len(dimensions_of(size)))
    return list(dict.fromkeys([reduced(size, MOST_CELLS), reduced(size, MOST_CELLS, later_axes), size]))


def odd_size(size: str) -> str:
    return with_dimensions(size, [each | 1 for each in dimensions_of(size)])


def awkward_sizes(small: str, own: str) -> Iterator[str]:
    """All dimensions odd, and then each by itself: beside a power of two, 1, a prime, and a long one."""
    dimensions = dimensions_of(small)
    by_axis = (
        [reduced(with_dimension(small, axis, each), 2 * cells_in(small), [axis]) for each in _awkward(*both)]
        for axis, both in enumerate(zip(dimensions, dimensions_of(own), strict=True))
    )
    last = len(dimensions) - 1
    widest = (
        [reduced(with_dimension(small, last, _WIDE + 1), 2 * cells_in(small), [last])] if dimensions else []
    )
    sizes = [
        odd_size(small),
        *(size for one_of_each in zip_longest(*by_axis) for size in one_of_each if size),
        *widest,
    ]
    yield from (size for size in dict.fromkeys(sizes) if size not in (small, own))


def growth(size: str, small: str, shapes: Sequence[Sequence[int]]) -> float:
    """About how many times larger the inputs are at `size` than at `small`, where they have `shapes`."""
    dimensions, factor = dimensions_of(small), 1.0
    for old, new in zip(dimensions, dimensions_of(size), strict=True):
        # One number may be both sides of a square, or all three of a cube.
        power = max([1, *(list(shape).count(old) // dimensions.count(old) for shape in shapes)])
        factor *= (max(1, new) / max(1, old)) ** power
    return factor


def _awkward(small: int, own: int) -> list[int]:
    power, own_power = _power_of_two(small), min(_power_of_two(own), _LONGEST)
    beside = [power + 1, 1, 7 if power > 8 else 3, power - 1, min(power, 32) + 1, power]
    return [each for each in (*beside, own_power + 1, max(_LONG, 2 * own_power) + 1, own_power - 1) if each]


def _power_of_two(number: int) -> int:
    """The largest that is at most `number`."""
    return 1 << (max(1, number).bit_length() - 1)


def _numbers_in(size: str) -> list[re.Match[str]]:
    """The leading numbers, and those of the later words. The exponent of `1e6` is none."""
    end = leading.end() if (leading := _LEADING.match(size)) else 0
    first_word = len(size.partition("_")[0]) if end else 0
    masked = _NO_DIMENSION.sub(lambda word: "-" * len(word[0]), size)
    return [each for each in _NUMBER.finditer(masked) if each.end() <= end or each.start() >= first_word]
