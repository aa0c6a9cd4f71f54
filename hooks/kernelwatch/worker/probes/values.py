"""The hard values of probes. Each keeps an input's order, its pattern of zeros and its symmetry.

The magnitudes lie far from the limits at which two right formulas part. A sum of squares of the huge values
fits in float32, whereas their exponential fits in no dtype.
"""

import math
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kernelwatch.model.probes import LARGEST_LAST, SMALLEST_LAST, VALUES, Probe
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double, is_exact, largest_in, limits_of
from kernelwatch.worker.probes import HostArrays

TINY, EXTREME, LARGE_INTEGERS, ZERO, CONSTANT, NAN = (
    "tiny",
    "extreme",
    "large integers",
    "zero",
    "constant",
    "NaN",
)
HUGE = "huge"
LARGE_MEANS = LARGE_MEAN, LARGE_NEGATIVE_MEAN = "large mean", "large negative mean"
INFINITIES = MASKED, INFINITE, MASKED_ROW = "masked", "infinite", "masked row"

_THOUSANDS = 4096
_FEW_PLACES = 3
_MOST_ALONE = 4  # inputs that are changed by themselves; the others change only all together
_SPARSE_SHARE = 0.1  # an input with this share of zeros has them by design
_FEWEST_FOR_A_PATTERN = 16  # elements; fewer may be sorted or alike by chance
_LARGEST_FACTORED = 2048
_WIDE_INTEGER = 2**40  # beyond what 32 bits or a float32 hold, and far from overflowing a sum


class _Change(NamedTuple):
    words: str
    apply: Callable[
        [Host, np.dtype[Any]], Host
    ]  # to an input's values, in double precision if they are floats
    is_moderate: bool = True
    grows: bool = False


def _scaled_to(values: Host, largest: float) -> Host:
    """Scales by a power of two, which rounds nothing."""
    return np.asarray(values * 2.0 ** math.floor(math.log2(largest / (largest_in(values) or 1))))


def _huge(values: Host, dtype: np.dtype[Any]) -> Host:
    return _scaled_to(values, min(max(_THOUSANDS, 32 * largest_in(values)), float(limits_of(dtype).max) / 2))


def _tiny(values: Host, dtype: np.dtype[Any]) -> Host:
    """So small that adding one loses them altogether, where the dtype's range allows that."""
    return _scaled_to(values, max(epsilon_of(dtype) / 16, 128 * float(limits_of(dtype).smallest_normal)))


def _extreme(values: Host, dtype: np.dtype[Any]) -> Host:
    return _scaled_to(values, float(limits_of(dtype).max) ** 0.6)


def _large_mean(values: Host, dtype: np.dtype[Any], sign: int = 1) -> Host:
    """A spread of one, around a mean whose square is too large to show it."""
    mean = 2.0 ** math.ceil(math.log2(2 / epsilon_of(dtype)) / 2)
    finite = values[np.isfinite(values)]
    return np.asarray(sign * mean + (values - finite.mean()) / (finite.std() or 1.0))


def _negative(values: Host, dtype: np.dtype[Any]) -> Host:
    return np.asarray(values - 1.25 * largest_in(values))


def _with_the_extreme_last(values: Host, dtype: np.dtype[Any], sign: int = 1) -> Host:
    """A maximum or a minimum that lies in a kernel's tail, along the first axis and the last."""
    values, step = values.copy(), sign * 3 * largest_in(values)
    values[..., -1] += step
    if values.ndim > 1:
        values[-1, ..., :-1] += step
    return values


def _with(special: float, masks_a_block: bool = False) -> Callable[[Host, np.dtype[Any]], Host]:
    def apply(values: Host, dtype: np.dtype[Any]) -> Host:
        values, generator = values.copy(), np.random.default_rng(zlib.crc32(repr(values.shape).encode()))
        count = max(1, min(_FEW_PLACES, values.size // 4))
        values.flat[generator.choice(values.size, count, replace=False)] = special
        if masks_a_block:  # as an attention mask does, which an online softmax meets first
            row = values.reshape(-1, values.shape[-1])[0]
            row[: len(row) * 3 // 4] = special
        return values

    return apply


def _masked_row(values: Host, dtype: np.dtype[Any]) -> Host:
    values = values.copy()
    values.reshape(-1, values.shape[-1])[-1] = -np.inf
    return values


def _large_integers(values: Host, dtype: np.dtype[Any]) -> Host:
    """Shifts them to the top of their range. Inputs of like size move alike, and so keep their order."""
    room = 2 ** max(1, int(values.max())).bit_length()
    shift = max(0, min(int(np.iinfo(dtype).max) + 1, _WIDE_INTEGER) - 2 * room)
    return np.asarray(values + dtype.type(shift))


_ZERO = _Change("is zero", lambda values, dtype: np.zeros_like(values))
_CONSTANT = _Change("is constant", lambda values, dtype: np.ones_like(values))
_OF_FLOATS = {
    HUGE: _Change("has values in the thousands", _huge, grows=True),
    LARGE_MEAN: _Change("has a large mean and a small spread", _large_mean, grows=True),
    NAN: _Change("has NaN in a few places", _with(np.nan), is_moderate=False),
    MASKED: _Change("has -inf in some places", _with(-np.inf, masks_a_block=True), is_moderate=False),
    ZERO: _ZERO,
    LARGEST_LAST: _Change("ends on its largest values", _with_the_extreme_last),
    TINY: _Change("has only tiny values", _tiny),
    "negative": _Change("is negative throughout", _negative),
    CONSTANT: _CONSTANT,
    LARGE_NEGATIVE_MEAN: _Change("has a large negative mean", partial(_large_mean, sign=-1), grows=True),
    SMALLEST_LAST: _Change("ends on its smallest values", partial(_with_the_extreme_last, sign=-1)),
    INFINITE: _Change("has inf in a few places", _with(np.inf), is_moderate=False),
    MASKED_ROW: _Change("has a row that is all -inf", _masked_row, is_moderate=False),
    EXTREME: _Change("has values whose squares overflow", _extreme, is_moderate=False),
}
_OF_INTEGERS = {
    LARGE_INTEGERS: _Change("has large integers", _large_integers, is_moderate=False),
    ZERO: _ZERO,
    CONSTANT: _CONSTANT,
    "negative integers": _Change(
        "has negative integers", lambda values, dtype: values - values.max() // 2 - 1
    ),
}
_NEGATIVE = {"negative", "negative integers", LARGE_NEGATIVE_MEAN, SMALLEST_LAST, MASKED, MASKED_ROW}
_OF_PARAMETERS = {ZERO, CONSTANT, "negative"}


def changed_values(probe: Probe, inputs: HostArrays) -> dict[str, Host]:
    """The inputs of a probe of values, in their own dtypes."""
    changed = dict(inputs)
    for name in probe.arrays:
        values = np.atleast_1d(inputs[name])
        with np.errstate(all="ignore"):
            if is_exact(values.dtype):
                hard = _OF_INTEGERS[probe.change].apply(values, values.dtype)
            else:
                wide = in_double(values)
                hard = _with_the_pattern_of(wide, _OF_FLOATS[probe.change].apply(wide, values.dtype))
            changed[name] = hard.astype(values.dtype).reshape(inputs[name].shape)
    return changed


def _with_the_pattern_of(values: Host, hard: Host) -> Host:
    """Keeps what a kernel may rightly assume, such as a triangle of zeros, a mask or a symmetry."""
    hard = np.where(_fixed_places(values), values, hard)
    if _is_symmetric(values):
        hard = np.where(np.isfinite(hard.swapaxes(-1, -2)), hard, hard.swapaxes(-1, -2))
    return hard


def may_repeat_its_first_row(values: Host) -> bool:
    """Whether the input has no pattern that this would destroy."""
    if is_exact(values.dtype):
        return not (_is_sorted(values) or _is_a_permutation(values))
    wide = in_double(values)
    has_a_pattern = _fixed_places(wide).any() or _is_symmetric(wide) or _is_positive_definite(wide)
    return not has_a_pattern and (values.ndim > 1 or not (_is_sorted(wide) or _is_constrained(wide)))


def _fixed_places(values: Host) -> Host:
    is_zero = values == 0
    return np.asarray(~np.isfinite(values) | (is_zero & (is_zero.mean() >= _SPARSE_SHARE)))


def _is_symmetric(values: Host) -> bool:
    is_square = values.ndim > 1 and values.shape[-1] == values.shape[-2] > 1
    return is_square and np.array_equal(values, values.swapaxes(-1, -2).conj())


def value_probes(
    size: str, inputs: HostArrays, is_backward: bool, is_moderate: bool, parameters: Collection[str] = ()
) -> Iterator[Probe]:
    """The first input by itself, then all together, then the next few and the last by themselves.

    A module's `parameters` come last, and get only values that training may give them.
    """
    has_floats = not all(is_exact(each.dtype) for each in inputs.values())
    changes = {name: _changes_for(values, has_floats, is_backward) for name, values in inputs.items()}
    changes |= {name: changes[name] & _OF_PARAMETERS for name in parameters}
    names = [name for name in inputs if changes[name] and name not in parameters]
    owned = [name for name in inputs if name in parameters]
    alone = [[name] for name in dict.fromkeys([*names[: _MOST_ALONE - 1], *names[-1:]])]
    seen = set()
    for group in [*alone[:1], names, *alone[1:], owned]:
        for label, change in (_OF_FLOATS | _OF_INTEGERS).items():
            arrays = tuple(name for name in group if label in changes[name])
            is_wanted = change.is_moderate or not is_moderate
            # A backward pass that recomputes an exponential of their product would have no digits left.
            is_wanted &= not (is_backward and change.grows and len(arrays) > 1)
            may_go_negative = label in _NEGATIVE and any(
                (in_double(inputs[name]).real >= 0).all() for name in arrays
            )
            # log(a / b) is meant for positive a and b, though it works if both are negative.
            is_wanted &= not (may_go_negative and len(arrays) > 1 and group is not owned)
            if arrays and is_wanted and (label, arrays) not in seen:
                seen.add((label, arrays))
                yield Probe(
                    VALUES,
                    size,
                    label,
                    arrays,
                    f"{_listed(arrays)} {change.words}",
                    may_go_negative or label == LARGE_INTEGERS,
                )


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_ALONE:
        return "each input"
    return names[0] if len(names) == 1 else f"each of {', '.join(names[:-1])} and {names[-1]}"


def _changes_for(values: Host, has_floats: bool, is_backward: bool) -> set[str]:
    if values.size < 2:  # a scalar is a setting, such as a step's number or a rate
        return set()
    if is_exact(values.dtype):
        if values.dtype.kind not in "iu":
            return {ZERO, CONSTANT} if values.dtype.kind == "b" else set()
        if _is_sorted(values) or _is_a_permutation(values):  # offsets, or distinct indices
            return {LARGE_INTEGERS} if not has_floats else set()
        # Beside floats, or as small as bytes, integers are mostly indices or labels.
        are_indices = has_floats or values.dtype.kind == "u" or values.max() < 256
        return set(_OF_INTEGERS) - ({"negative integers"} if are_indices else set())
    wide = in_double(values)
    if _is_constrained(wide):
        return set()
    changes = {HUGE, TINY} if _is_positive_definite(wide) else set(_OF_FLOATS)
    if float(limits_of(values.dtype).max) ** 0.6 < _THOUSANDS:
        changes -= {EXTREME}
    if is_backward:  # libraries differ on the gradient at NaN, and their own overflow at the extreme
        changes -= {NAN, EXTREME}
    if _is_sorted(wide):
        changes -= {NAN, ZERO, CONSTANT, SMALLEST_LAST, *INFINITIES}
    if values.dtype.kind == "c" or not np.isinf(np.array(np.inf).astype(values.dtype)):
        changes -= set(INFINITIES)
    return changes


def _is_positive_definite(values: Host) -> bool:
    """Whether it is such a matrix, which only scaling keeps. Rounding may have left it nearly symmetric."""
    is_square = values.ndim > 1 and 1 < values.shape[-1] == values.shape[-2] <= _LARGEST_FACTORED
    if not is_square or not np.allclose(values, values.swapaxes(-1, -2).conj(), rtol=0.02):
        return False
    try:
        return bool(np.isfinite(np.linalg.cholesky(values)).all())
    except np.linalg.LinAlgError:
        return False


def _is_sorted(values: Host) -> bool:
    return values.shape[-1] >= _FEWEST_FOR_A_PATTERN and bool((values[..., 1:] >= values[..., :-1]).all())


def _is_a_permutation(values: Host) -> bool:
    is_long = values.size >= _FEWEST_FOR_A_PATTERN
    return is_long and np.array_equal(np.sort(values, axis=None), np.arange(values.size))


def _is_constrained(values: Host) -> bool:
    """Whether the input is a mask, probabilities or unit vectors, which other values would no longer be."""
    if values.size < _FEWEST_FOR_A_PATTERN:
        return not np.isfinite(values).any()
    with np.errstate(all="ignore"):
        totals = values.sum(-1), np.square(np.abs(values)).sum(-1)
        is_a_mask = len(np.unique(values.flat[:1024])) <= 2 and len(np.unique(values)) <= 2
        return is_a_mask or any(np.allclose(each, 1, rtol=0, atol=0.02) for each in totals)
