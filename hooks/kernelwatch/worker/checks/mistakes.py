"""Where the wrong elements of an output lie, and what they have in common, as one sentence."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double, is_exact

_EVERYWHERE = 0.9  # this share of the elements counts as all, since small ones stay within the tolerance
_DENSE = 0.5  # the share of a region that must be wrong for it to be named without qualification
_BLOCKS = [2**power for power in range(1, 11)]
_LONGEST_PERIOD = 64
_MOST_COMPARED = 2**16


def describe(
    name: str,
    actual: NDArray[Any],
    expected: NDArray[Any],
    is_wrong: NDArray[Any],
    index: tuple[NDArray[Any], ...] | None = None,
) -> str:
    """One output's sentence. The arrays have its shape, or are flat and hold the elements at `index`."""
    count, size = np.count_nonzero(is_wrong), is_wrong.size
    got, true = in_double(actual[is_wrong]), in_double(expected[is_wrong])
    with np.errstate(all="ignore"):
        worst = int(np.flatnonzero(is_wrong)[np.nan_to_num(np.abs(got - true), nan=np.inf).argmax()])
        common = _in_common(got[:_MOST_COMPARED], true[:_MOST_COMPARED], actual.dtype)
    at = (
        [int(each[worst]) for each in index]
        if index
        else list(map(int, np.unravel_index(worst, actual.shape)))
    )
    facts = [_place_of(is_wrong) if index is None else None, common]
    right = expected.flat[worst]
    right = right if is_exact(actual.dtype) or np.iscomplexobj(right) else actual.dtype.type(right)
    verb = "is" if count == 1 else "are"
    return (
        f"{count} of the {size} {'checked ' if index else ''}elements of `{name}` {verb} "
        f"wrong{''.join(f', {each}' for each in facts if each)}; "
        f"the worst, at {at}, is {actual.flat[worst]!s} and should be {right!s}."
    )


def _in_common(got: NDArray[Any], true: NDArray[Any], dtype: np.dtype[Any]) -> str | None:
    if not np.isfinite(got).any():
        return "and unwritten or not finite"
    if not got.any():
        return "and zero"
    if len(got) < 3 or np.iscomplexobj(got):
        return None
    rounding = 0 if is_exact(dtype) else 16 * epsilon_of(dtype)
    factor, offset = float(np.median(got / true)), float(np.median(got - true))
    for model, text in ((true * factor, f"a factor of {factor:.6g}"), (true + offset, f"{offset:+.6g}")):
        allowed = np.minimum(rounding * np.abs(got).max() + 0.01 * np.abs(got - true), np.abs(got - true) / 4)
        if np.mean(np.abs(got - model) <= allowed) >= _EVERYWHERE:
            return f"by {text}"
    return None


def _place_of(is_wrong: NDArray[np.bool_]) -> str | None:
    count = np.count_nonzero(is_wrong)
    if is_wrong.size == 1:
        return None
    # The narrowest place that holds them all, and that they fill well.
    places = sorted(_places(is_wrong), key=lambda place: place[0])
    if places and count >= _DENSE * places[0][0]:
        return places[0][1]
    if count >= _EVERYWHERE * is_wrong.size:
        return "everywhere"
    return f"all {places[0][1]}" if places and places[0][0] < is_wrong.size / 4 else "scattered over it"


def _places(is_wrong: NDArray[np.bool_]) -> Iterator[tuple[int, str]]:
    """Each region that holds all the wrong elements, as its size and in words."""
    shape = is_wrong.shape
    for axis, extent in enumerate(shape):
        hit = np.flatnonzero(is_wrong.any(axis=tuple(each for each in range(len(shape)) if each != axis)))
        if stretch := _stretch(hit, extent, _unit_of(axis, len(shape))):
            yield stretch[0] * (is_wrong.size // extent), stretch[1]
    if sum(extent > 1 for extent in shape) > 1:
        if stretch := _stretch(np.flatnonzero(is_wrong), is_wrong.size, "element"):
            yield stretch[0], f"{stretch[1]}, counting in the order of memory"
        inside = is_wrong[tuple(slice(1, -1) if extent > 2 else slice(None) for extent in shape)]
        if not inside.any():
            yield is_wrong.size - inside.size, "on its border"


def _unit_of(axis: int, dimensions: int) -> str:
    return {(0, 1): "element", (0, 2): "row", (1, 2): "column"}.get(
        (axis, dimensions), f"slice of axis {axis}"
    )


def _stretch(hit: NDArray[Any], extent: int, unit: str) -> tuple[int, str] | None:
    """The size and description of a range or stride on one axis that covers the indices `hit`, or None."""
    first, last, units = int(hit[0]), int(hit[-1]), unit.replace(" ", "s ", 1) if " " in unit else f"{unit}s"
    if len(hit) == extent:
        return None
    blocks = [
        str(block) for block in _BLOCKS if first and first == extent // block * block and first < extent
    ]
    if first == last:
        ends = {0: f"in the first {unit}", extent - 1: f"in the last {unit}"}
        tail = (
            f" (the tail after the last multiple of {blocks[-1]})" if blocks and int(blocks[-1]) > 2 else ""
        )
        return 1, ends.get(first, f"in one {unit}, number {first}") + tail
    period = int(np.gcd.reduce(np.diff(hit)))
    if 1 < period <= _LONGEST_PERIOD and len(hit) > 2:
        return (last - first) // period + 1, f"in one {unit} of every {period}, from number {first} on"
    if list(hit) == [0, extent - 1]:
        return 2, f"in the first and the last {unit}"
    if last - first + 1 >= _EVERYWHERE * extent and len(hit) <= last - first:
        return None
    if last == extent - 1:
        multiples = " or ".join(filter(None, [", ".join(blocks[:-1]), *blocks[-1:]]))
        tail = f" (the tail after the last multiple of {multiples})" if blocks else ""
        return extent - first, f"in the last {extent - first} {units}{tail}"
    return (
        last - first + 1,
        f"in the first {last + 1} {units}" if not first else f"in {units} {first} to {last}",
    )
