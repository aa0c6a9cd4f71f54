"""What is kept of an output that passed its check, for the reader's notes and for the gate."""

import hashlib
import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.checks import Accuracy, CheckResult
from kernelwatch.worker.arrays.dtypes import epsilon_of, in_double, is_exact, limits_of
from kernelwatch.worker.checks.deviation import Deviation
from kernelwatch.worker.checks.sampled import Sampled, known_values
from kernelwatch.worker.checks.tolerances import Tolerance

_MOST_ELEMENTS = 2**14  # the statistics use a sample of at most this size
# An error counts only if this many elements reach it. With fewer it would be luck: the element nearest to a
# zero crossing is ten times nearer on one input in ten.
_FEWEST_ELEMENTS = 8
# Values between these fractions of the reference's largest are ignored: they may be only rounding residue.
_RESIDUES = 2.0**-62, 2.0**-36
_NOTABLE_SHARE = 0.45  # a half, less a margin for sampling error
_FEWEST_FOR_A_MEAN = 64


class Summary:
    def __init__(self, inputs: Mapping[str, NDArray[Any]], advice: str = "") -> None:
        """`advice` ends the note on a loose tolerance."""
        self._kept, self._advice = CheckResult(input_digests=digests_of(inputs)), advice

    def add(self, name: str, deviation: Deviation, tolerance: Tolerance | None) -> None:
        """Records one output's accuracy, with any stated tolerance. Called on each of the two inputs."""
        accuracy = _accuracy_of(deviation)
        if earlier := self._kept.accuracies.get(name):
            accuracy = Accuracy(*map(max, accuracy, earlier))
        elif tolerance and (share := _share_that_may_be_zero(deviation, tolerance)) > _NOTABLE_SHARE:
            self._kept.notes.append(f"the tolerance would let {share:.0%} of {name} be zero{self._advice}")
        self._kept.accuracies[name] = accuracy

    def add_references(self, references: Iterable[NDArray[Any] | Sampled]) -> None:
        """Records the references of the first input. Later ones are ignored."""
        if self._kept.reference_digest is None:
            self._kept.reference_digest = checksum_of(map(known_values, references))

    def add_results(self, outputs: Mapping[str, NDArray[Any]]) -> None:
        """Records the outputs that passed on one of the two inputs."""
        self._kept.outputs = tuple(outputs)
        self._kept.results_digest = checksum_of(outputs.values(), self._kept.results_digest or 0)

    def result(self, error: float | None, epsilon: float) -> CheckResult:
        return replace(self._kept, error=error, epsilon=epsilon, notes=list(self._kept.notes))


def checksum_of(arrays: Iterable[NDArray[Any]], checksum: int = 0) -> int:
    for values in arrays:
        checksum = zlib.crc32(f"{values.shape}{values.dtype}".encode(), checksum)
        checksum = zlib.crc32(np.ravel(values).view(np.uint8).data, checksum)
    return checksum


def digests_of(inputs: Mapping[str, NDArray[Any]]) -> frozenset[str]:
    return frozenset(map(_digest_of, inputs.values()))


def _digest_of(values: NDArray[Any]) -> str:
    """A hash of a sample of an input's elements, which is enough to tell seeded draws apart."""
    some = values.reshape(-1)[_spread(values.size, _MOST_ELEMENTS)]
    return hashlib.sha256(f"{values.size}{values.dtype}".encode() + some.tobytes()).hexdigest()


def _accuracy_of(deviation: Deviation) -> Accuracy:
    if is_exact(deviation.dtype):
        return Accuracy(deviation.error, 0.0, 0.0)
    return Accuracy(
        deviation.error, element_error(deviation), epsilon_of(deviation.dtype), _mean_error(deviation)
    )


def _share_that_may_be_zero(deviation: Deviation, tolerance: Tolerance) -> float:
    """The share of the nonzero elements that the tolerance would let be zero."""
    magnitudes = np.abs(in_double(deviation.expected[_spread(deviation.expected.size, _MOST_ELEMENTS)]))
    magnitudes = magnitudes[magnitudes > 0]
    may_be_zero = magnitudes <= tolerance.allowance(magnitudes, deviation.scale)
    return float(may_be_zero.mean()) if magnitudes.size else 0.0


def _mean_error(deviation: Deviation) -> float:
    if deviation.expected.size < _FEWEST_FOR_A_MEAN or not deviation.scale:
        return math.inf
    chosen = _spread(deviation.expected.size, _MOST_ELEMENTS)
    actual, expected = (
        in_double(each[chosen]) / deviation.scale for each in (deviation.actual, deviation.expected)
    )
    return float(np.linalg.norm(actual - expected) / (np.linalg.norm(expected) or 1))


def element_error(deviation: Deviation) -> float:
    """The largest product of a relative error, up to 1, and the share of the elements that reach it.

    Cancellation gives an element ten times the usual relative error a tenth as often, so it leaves
    this product near the usual error. Losing a third of the elements, however small, gives a third.
    """
    chosen = _spread(deviation.expected.size, _MOST_ELEMENTS)
    # A value that is repeated counts once.
    expected, firsts = np.unique(in_double(deviation.expected[chosen]), return_index=True)
    magnitudes, (low, high) = np.abs(expected), (bound * deviation.scale for bound in _RESIDUES)
    differences = np.abs(in_double(deviation.actual[chosen[firsts]]) - expected)
    counts = (magnitudes > high) | ((magnitudes > 0) & (magnitudes < low))
    sizes = np.maximum(magnitudes[counts], float(limits_of(deviation.dtype).smallest_normal))
    errors = np.sort(np.minimum(differences[counts], sizes) / sizes)[::-1]
    shares = np.arange(1, errors.size + 1) / max(1, errors.size)
    return float((errors * shares)[_FEWEST_ELEMENTS - 1 :].max(initial=0.0))


def _spread(size: int, count: int) -> NDArray[np.intp]:
    """Up to `count` indices from first to last, spaced irregularly so as not to alias with rows."""
    if size <= count:
        return np.arange(size)
    golden = np.arange(count - 1) * 0.6180339887498949 % 1
    return np.append(np.sort(golden * size).astype(np.intp), size - 1)
