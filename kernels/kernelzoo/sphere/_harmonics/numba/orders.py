"""The stage between a spectrum and the coefficients, one order at a time."""

from typing import Any

import numpy as np
from numba.extending import intrinsic
from numpy.typing import NDArray

from kernelzoo._simd import element, helper, inlined, load, store, sum_lanes, zeros
from kernelzoo.device import Array
from kernelzoo.sphere._harmonics.numba.emitting import (
    LANES,
    Memory,
    Value,
    Variable,
    exchanged,
    if_less,
    in_each_precision,
    loop,
    procedure,
    tail,
)
from kernelzoo.sphere._harmonics.numba.job import ENTRY, PARTS, Job
from kernelzoo.sphere._harmonics.numba.recurrence import BAND, BAND_BLOCKS, EVEN, ODD, STEP, UPPER, Recurrence
from kernelzoo.sphere._harmonics.numba.sums import analyse_band, synthesise_band

_ORDERS_AHEAD = 8
_COST_OF_A_BAND, _COST_OF_A_TERM = 4, 1  # in steps of one band


def order_costs(recurrence: Recurrence) -> NDArray[Any]:
    steps = np.diff(recurrence.offsets)
    is_needed = np.arange(len(steps))[:, None] < recurrence.reach
    bands = (steps[:, None] - recurrence.first_steps + _COST_OF_A_BAND) * is_needed
    return np.asarray(bands.sum(1) + _COST_OF_A_TERM * steps)


@helper
def analyse_order(
    job: Job, recurrence: Recurrence, terms: Array, result: int, spectrum: Array, order: int, nan: float
) -> None:
    """The terms are zero before and after."""
    for band in range(len(recurrence.reach)):
        if order < element(recurrence.reach, band):
            arrays, integers = _band(job, recurrence, terms, spectrum, order, band)
            analyse_band(arrays, integers)
    steps = tail(recurrence.steps, element(recurrence.offsets, order) * STEP)
    factors = (element(job.by_order, order), nan)
    _write_order((terms, steps, job.by_degree), (result, job.itemsize, job.degrees, order), factors)


@helper
def synthesise_order(
    job: Job, recurrence: Recurrence, terms: Array, source: int, spectrum: Array, order: int
) -> None:
    steps = tail(recurrence.steps, element(recurrence.offsets, order) * STEP)
    factors = (element(job.by_order, order),)
    _read_order((terms, steps, job.by_degree), (source, job.itemsize, job.degrees, order), factors)
    end = (job.degrees - order + 1) // 2 * PARTS
    if order == 0 or 2 * order == job.columns:
        for at in range(1, end, 2):
            terms[at] = 0
    nan = zeros(terms, 2)
    store(terms, end, nan)
    for at in range(0, end, 2 * LANES):
        nan += load(terms, at, 2) * 0
    spectrum[job.nans + order] = sum_lanes(nan)
    for band in range(len(recurrence.reach)):
        if order < element(recurrence.reach, band):
            arrays, integers = _band(job, recurrence, terms, spectrum, order, band)
            synthesise_band(arrays, integers)


@inlined
def _band(job: Job, recurrence: Recurrence, terms: Array, spectrum: Array, order: int, band: int) -> Any:
    arrays = (
        terms,
        tail(recurrence.steps, element(recurrence.offsets, order) * STEP),
        tail(recurrence.squares, band * BAND),
        tail(recurrence.seeds, (band * job.degrees + order) * 2 * BAND),
        tail(spectrum, band * BAND_BLOCKS * job.pitch + order * ENTRY),
    )
    first = element(recurrence.first_steps, order * len(recurrence.reach) + band)
    return arrays, (first, (job.degrees - order + 1) // 2, element(recurrence.intercepts, band), job.pitch)


@intrinsic
def _read_order(typing: Any, arrays: Any, integers: Any, reals: Any) -> Any:
    return procedure(_emit_read, arrays, integers, reals)


@intrinsic
def _write_order(typing: Any, arrays: Any, integers: Any, reals: Any) -> Any:
    return procedure(_emit_write, arrays, integers, reals)


def _emit_read(arrays: list[Memory], integers: list[Value], reals: list[Value]) -> None:
    (terms, steps, by_degree), (address, itemsize, degrees, order) = arrays, integers
    by_order = reals[0].repeated(2)
    for coefficients in in_each_precision(address, itemsize):
        with loop(order, degrees) as degree:
            place = coefficients + (degree * degrees + order) * 2
            (place + 2 * _ORDERS_AHEAD).prefetch()
            (terms + (degree - order) * 2).store(place.load(2) * (by_degree + degree).repeated(2) * by_order)
    (terms + (degrees - order) * 2).store(terms.zeros(PARTS))
    with loop(0, (degrees - order + 1) // 2) as step:
        term = terms + step * PARTS
        even, odd, upper = ((steps + step * STEP + field).repeated(2) for field in (EVEN, ODD, UPPER))
        term.store(term.load(2) * even + (term + PARTS).load(2) * upper)
        (term + 2).store((term + 2).load(2) * odd)


def _emit_write(arrays: list[Memory], integers: list[Value], reals: list[Value]) -> None:
    (terms, steps, by_degree), (address, itemsize, degrees, order) = arrays, integers
    by_order, nan = (each.repeated(2) for each in reals)

    def write(coefficients: Memory, degree: Value, value: Value) -> None:
        place = coefficients + (degree * degrees + order) * 2
        (place + 2 * _ORDERS_AHEAD).prefetch()
        place.store(value * (by_degree + degree).repeated(2) * by_order + nan)

    for coefficients in in_each_precision(address, itemsize):
        carried = Variable([terms.zeros(2)])
        with loop(0, (degrees - order + 1) // 2) as step:
            term, degree = terms + step * ENTRY, order + step * 2
            even, odd, upper = ((steps + step * STEP + field).repeated(2) for field in (EVEN, ODD, UPPER))
            even_sum, odd_sum = _complex_sums(term.vectors(PARTS))
            term.store_vectors([terms.zeros()] * PARTS)
            write(coefficients, degree, even_sum * even + carried.get()[0])
            carried.set([even_sum * upper])
            with if_less(degree + 1, degrees):
                write(coefficients, degree + 1, odd_sum * odd)


def _complex_sums(parts: list[Value]) -> list[Value]:
    """The sums of the lanes of four vectors, as two pairs."""

    def merged(first: Value, second: Value, bit: int) -> Value:
        low, high = exchanged(first, second, bit)
        return low + high

    pairs = [merged(parts[0], parts[1], 1), merged(parts[2], parts[3], 1)]
    if LANES == 2:
        return pairs
    sums = merged(pairs[0], pairs[1], 2)
    if LANES > PARTS:
        sums = sums.shuffled(sums, range(PARTS)) + sums.shuffled(sums, range(PARTS, LANES))
    return [sums.shuffled(sums, lanes) for lanes in ((0, 1), (2, 3))]
