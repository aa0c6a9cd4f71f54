"""The passes of a complex FFT in place, in which every lane holds a transform of its own.

The points are loaded and read through tables of positions, so their order costs nothing. That allows the
prime-factor algorithm, which needs no twiddle factors between the powers of different primes. Each power is
decimated in frequency. A length with a prime factor above 7 becomes a convolution, by Bluestein's algorithm.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelzoo.sphere._harmonics.numba.emitting import LANES

POINT = 2 * LANES  # reals: a vector of real parts, then one of imaginary parts
LARGEST_RADIX = {2: 8, 3: 9, 5: 5, 7: 7}  # of each prime
GATHER = 0
_CACHED_POINTS = 24 * 2**10 // (8 * POINT)  # that fit a first-level cache

Positions = NDArray[np.int64]


class Pass(NamedTuple):
    """Butterflies on the points from `first` to `end`. All are counted in reals.

    A negative `kind` is a radix with twiddle factors, which change after each `run`. GATHER multiplies points
    from elsewhere by factors, one each, and its `stride` is where their positions are listed.
    """

    kind: int
    first: int
    end: int
    stride: int
    run: int
    factors: int


class Fourier(NamedTuple):
    passes: NDArray[np.int64]
    factors: NDArray[np.float64]
    sources: Positions
    inputs: Positions  # of each point, and then of the first again, which serves as point -0
    outputs: Positions
    size: int  # of the memory that the passes work in


def plan_fourier(length: int) -> Fourier:
    planner = _Planner()
    inputs, outputs = planner.direct(length) if _is_smooth(length) else planner.bluestein(length)
    return Fourier(
        np.array(planner.passes, np.int64).reshape(-1, len(Pass._fields)),
        np.array(planner.factors, complex).view(float),
        np.array(planner.sources, np.int64),
        np.append(inputs, inputs[0]),
        np.append(outputs, outputs[0]),
        planner.size,
    )


def _power_in(length: int, prime: int) -> int:
    return math.gcd(length, prime ** length.bit_length())


def _is_smooth(length: int) -> bool:
    return math.prod(_power_in(length, prime) for prime in LARGEST_RADIX) == length


def _turns(numerators: NDArray[Any], denominator: int) -> NDArray[Any]:
    return np.asarray(np.exp(-2j * np.pi * ((numerators / denominator + 0.5) % 1 - 0.5)))


class _Planner:
    def __init__(self) -> None:
        self.passes: list[Pass] = []
        self.factors: list[complex] = []
        self.sources: list[int] = []
        self.size = 0

    def direct(
        self, length: int, gathered: tuple[Positions, Any] | None = None
    ) -> tuple[Positions, Positions]:
        """Where the inputs and the outputs lie. The inputs may be `gathered` from positions, with factors."""
        first, indices, inner = self._allocate(length), np.arange(length), length
        inputs, outputs = np.zeros((2, length), np.int64)
        passes = []
        for prime, largest in LARGEST_RADIX.items():
            span = _power_in(length, prime)
            inner //= span
            inputs += indices * pow(length // span, -1, span) % span * inner
            digits = indices % span
            while span > 1:
                radix = min(span, largest)
                span //= radix
                outputs += digits % radix * span * inner
                digits //= radix
                passes.append(self._butterflies(radix, span, inner))
        if gathered:
            order = np.argsort(inputs)
            self._gather(first, gathered[0][order], gathered[1][order])
        self.passes += _depth_first(passes, first, length * POINT)
        return first + inputs * POINT, first + outputs * POINT

    def bluestein(self, length: int) -> tuple[Positions, Positions]:
        padded = next(filter(_is_smooth, count(2 * length - 1)))
        indices, backwards = np.arange(padded), -np.arange(padded) % padded
        chirp = np.where(indices < length, _turns(indices**2 % (2 * length), 2 * length), 0)
        response = np.fft.fft(np.where(indices < length, chirp, chirp[backwards]).conj()) / padded
        first = self._allocate(length)
        points = first + indices % length * POINT
        _, spectrum = self.direct(padded, (points, chirp))
        _, convolved = self.direct(padded, (spectrum, response))
        # An inverse FFT is a forward one, read backwards.
        self._gather(first, convolved[backwards[:length]], chirp[:length])
        return points[:length], points[:length]

    def _allocate(self, points: int) -> int:
        self.size += points * POINT
        return self.size - points * POINT

    def _butterflies(self, radix: int, span: int, inner: int) -> Pass:
        kind, at = radix if span == 1 else -radix, 2 * len(self.factors)
        self.factors += _turns(np.outer(range(span), range(1, radix)), span * radix).ravel().tolist()
        return Pass(kind, 0, 0, span * inner * POINT, inner * POINT, at)

    def _gather(self, first: int, sources: Positions, factors: NDArray[Any]) -> None:
        end = first + len(sources) * POINT
        self.passes.append(Pass(GATHER, first, end, len(self.sources), 0, 2 * len(self.factors)))
        self.sources += sources.tolist()
        self.factors += factors.tolist()


def _depth_first(passes: Sequence[Pass], first: int, size: int) -> Iterator[Pass]:
    """A pass leaves parts that are independent, so each can be finished while it is in the cache."""
    for done, each in enumerate(passes, 1):
        yield each._replace(first=first, end=first + size)
        if size > _CACHED_POINTS * POINT:
            for part in range(first, first + size, each.stride):
                yield from _depth_first(passes[done:], part, each.stride)
            return
