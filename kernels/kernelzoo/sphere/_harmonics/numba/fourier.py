"""Running the passes that `fourier_plan` lists."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from numba.extending import intrinsic

from kernelzoo.sphere._harmonics.numba.emitting import Memory, Value, Variable, cases, loop, procedure
from kernelzoo.sphere._harmonics.numba.fourier_plan import GATHER, LARGEST_RADIX, POINT, Pass

_KINDS = [GATHER, 2, 3, 4, *LARGEST_RADIX.values(), *(-radix for radix in LARGEST_RADIX.values())]


@intrinsic
def transform(typing: Any, work: Any, passes: Any, count: Any, factors: Any, sources: Any) -> Any:
    return procedure(_emit_passes, work, passes, count, factors, sources)


class _Complex(NamedTuple):
    real: Value
    imag: Value

    def plus(self, other: "_Complex") -> "_Complex":
        return _Complex(self.real + other.real, self.imag + other.imag)

    def minus(self, other: "_Complex") -> "_Complex":
        return _Complex(self.real - other.real, self.imag - other.imag)

    def times(self, real: Value | float, imag: Value | float) -> "_Complex":
        return _Complex(self.real * real - self.imag * imag, self.real * imag + self.imag * real)

    def turned(self, steps: int, of: int) -> "_Complex":
        """Clockwise, by so many parts of a circle."""
        if steps == 0:
            return self
        if 4 * steps == of:
            return _Complex(self.imag, -self.real)
        return self.times(math.cos(math.tau * steps / of), -math.sin(math.tau * steps / of))


def _load(point: Memory) -> _Complex:
    return _Complex(*point.vectors(2))


def _times(value: _Complex, factor: Memory) -> _Complex:
    return value.times(factor.repeated(), (factor + 1).repeated())


def _emit_passes(work: Memory, passes: Memory, count: Value, factors: Memory, sources: Memory) -> None:
    fields = len(Pass._fields)
    with loop(0, count * fields, fields) as at:
        chosen, first, end, stride, run, offset = ((passes + at + field).scalar() for field in range(fields))
        for kind in cases(chosen, _KINDS):
            if kind == GATHER:
                _emit_gather(work, first, end, sources + stride, factors + offset)
                continue
            radix = abs(kind)
            with loop(first, end, stride * radix) as group:
                if kind > 0:
                    _emit_butterflies(work + group, radix, stride, stride, None)
                    continue
                row = Variable([offset])
                with loop(group, group + stride, run) as start:
                    (twiddles,) = row.get()
                    _emit_butterflies(work + start, radix, stride, run, factors + twiddles)
                    row.set([twiddles + 2 * (radix - 1)])


def _emit_gather(work: Memory, first: Value, end: Value, sources: Memory, factors: Memory) -> None:
    counter = Variable([first * 0])
    with loop(first, end, POINT) as point:
        (index,) = counter.get()
        (work + point).store_vectors(_times(_load(work + (sources + index).scalar()), factors + index * 2))
        counter.set([index + 1])


def _emit_butterflies(work: Memory, radix: int, stride: Value, run: Value, twiddles: Memory | None) -> None:
    with loop(0, run, POINT) as at:
        points = [work + at + stride * index for index in range(radix)]
        for index, value in enumerate(_dft([_load(point) for point in points])):
            points[index].store_vectors(
                _times(value, twiddles + 2 * (index - 1)) if twiddles and index else value
            )


def _dft(values: Sequence[_Complex]) -> list[_Complex]:
    length = len(values)
    if length == 2:
        return [values[0].plus(values[1]), values[0].minus(values[1])]
    if length in LARGEST_RADIX:
        return _odd_dft(values)
    prime = 2 if length % 2 == 0 else 3
    parts = [_dft(values[index::prime]) for index in range(prime)]
    columns = [
        _dft([part[low].turned(index * low, length) for index, part in enumerate(parts)])
        for low in range(length // prime)
    ]
    return [column[high] for high in range(prime) for column in columns]


def _odd_dft(values: Sequence[_Complex]) -> list[_Complex]:
    """Points at opposite angles share their cosines and, but for the sign, their sines."""
    length, pairs = len(values), range(1, len(values) // 2 + 1)
    sums = [values[index].plus(values[-index]) for index in pairs]
    differences = [values[index].minus(values[-index]) for index in pairs]
    results = [reduce(_Complex.plus, sums, values[0])] * length
    for frequency in pairs:
        angles = [math.tau * (frequency * index % length) / length for index in pairs]
        even, odd = [], []
        for part in (0, 1):
            cosines = (each[part] * math.cos(angle) for each, angle in zip(sums, angles, strict=True))
            sines = (each[part] * math.sin(angle) for each, angle in zip(differences, angles, strict=True))
            even.append(reduce(add, cosines, values[0][part]))
            odd.append(reduce(add, sines))
        results[frequency] = _Complex(even[0] + odd[1], even[1] - odd[0])
        results[-frequency] = _Complex(even[0] - odd[1], even[1] + odd[0])
    return results
