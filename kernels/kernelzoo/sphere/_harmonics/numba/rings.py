"""The stage between a field and its spectrum.

A block's rings are transposed into the lanes of vectors. A northern ring is the real part of a complex FFT,
and its mirror image in the south the imaginary part.
"""

from functools import partial
from typing import Any

from numba.extending import intrinsic

from kernelzoo._simd import element, helper, load, store, zeros
from kernelzoo.device import Array
from kernelzoo.sphere._harmonics.numba.emitting import (
    LANES,
    Memory,
    Value,
    exchanged,
    in_each_precision,
    loop,
    procedure,
)
from kernelzoo.sphere._harmonics.numba.job import ENTRY, Job

_COLUMNS_AHEAD = 64


@helper
def split_spectra(job: Job, work: Array, points: Array, spectrum: Array, block: int, orders: int) -> None:
    even, odd = load(job.by_ring, 2 * block * LANES, 1), load(job.by_ring, (2 * block + 1) * LANES, 1)
    for order in range(orders):
        here, opposite = element(points, order), element(points, job.columns - order)
        real, imag = load(work, here, 1), load(work, here + LANES, 1)
        other_real, other_imag = load(work, opposite, 1), load(work, opposite + LANES, 1)
        north_real, north_imag = real + other_real, imag - other_imag
        south_real, south_imag = imag + other_imag, other_real - real
        at = block * job.pitch + order * ENTRY
        store(spectrum, at, (north_real + south_real) * even)
        store(spectrum, at + LANES, (north_imag + south_imag) * even)
        store(spectrum, at + 2 * LANES, (north_real - south_real) * odd)
        store(spectrum, at + 3 * LANES, (north_imag - south_imag) * odd)


@helper
def merge_spectra(
    job: Job, work: Array, points: Array, spectrum: Array, block: int, orders: int, nan: float
) -> None:
    even, odd = load(job.by_ring, 2 * block * LANES, 1), load(job.by_ring, (2 * block + 1) * LANES, 1)
    for order in range(orders):
        at = block * job.pitch + order * ENTRY
        even_real, even_imag = load(spectrum, at, 1) * even, load(spectrum, at + LANES, 1) * even
        odd_real, odd_imag = load(spectrum, at + 2 * LANES, 1) * odd, load(spectrum, at + 3 * LANES, 1) * odd
        north_real, north_imag = even_real + odd_real, even_imag + odd_imag
        south_real, south_imag = even_real - odd_real, even_imag - odd_imag
        # An inverse FFT is a forward one of the frequencies in reverse.
        here, opposite = element(points, job.columns - order), element(points, order)
        store(work, here, north_real - south_imag)
        store(work, here + LANES, south_real + north_imag)
        store(work, opposite, north_real + south_imag)
        store(work, opposite + LANES, south_real - north_imag)
    for order in range(orders, job.columns - orders + 1):
        store(work, element(points, order), zeros(work, 2))
    store(work, element(points, 0), load(work, element(points, 0), 2) + nan)


@intrinsic
def read_rings(typing: Any, arrays: Any, integers: Any) -> Any:
    return procedure(partial(_emit_copy, reads=True), arrays, integers)


@intrinsic
def write_rings(typing: Any, arrays: Any, integers: Any) -> Any:
    return procedure(partial(_emit_copy, reads=False), arrays, integers)


def _emit_copy(arrays: list[Memory], integers: list[Value], reads: bool) -> None:
    (work, points, rows), (address, itemsize, block, columns) = arrays, integers
    whole, lanes = columns // LANES * LANES, columns * 0 + LANES
    for field in in_each_precision(address, itemsize):
        with loop(0, lanes * 2, LANES) as side:
            starts = rows + block * (2 * LANES) + side
            rings = [field + (starts + lane).scalar() for lane in range(LANES)]
            with loop(0, whole, LANES) as column:
                runs = [ring + column for ring in rings]
                vectors = [work + side + (points + column + lane).scalar() for lane in range(LANES)]
                sources, targets = (runs, vectors) if reads else (vectors, runs)
                for run in runs:
                    (run + _COLUMNS_AHEAD).prefetch()
                for target, value in zip(
                    targets, _transposed([each.load() for each in sources]), strict=True
                ):
                    target.store(value)
            with loop(whole, columns) as column, loop(0, lanes) as lane:
                in_ring = field + (starts + lane).scalar() + column
                in_vector = work + side + (points + column).scalar() + lane
                source, target = (in_ring, in_vector) if reads else (in_vector, in_ring)
                target.store(source.load(1))


def _transposed(rows: list[Value]) -> list[Value]:
    for bit in (1 << level for level in range(LANES.bit_length() - 1)):
        for row in range(LANES):
            if not row & bit:
                rows[row], rows[row + bit] = exchanged(rows[row], rows[row + bit], bit)
    return rows
