"""The transforms for Numba: SciPy's FFT, and Legendre sums that skip what is zero or symmetric.

A vector holds the complex numbers of a block of neighbouring orders, so nothing is transposed. A block needs
no degree below its first order. A function is even or odd about the equator as degree + order is, so only the
northern rows are tabled, and even and odd degrees are summed apart.

The threads are Python's. SciPy cannot be called from those of `prange`, which would spin beside its own.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import fft

from kernelzoo._geometry import ceil_div, round_up
from kernelzoo._simd import (
    REGISTER_BYTES,
    helper,
    lanes,
    load,
    load_doubled,
    load_part,
    store,
    store_part,
    zeros,
)
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._harmonics.tables import Table
from kernelzoo.sphere._shares import share_out

_TOGETHER = 4  # sums that share each load
_FFT_BYTES = 2**18  # of a field in one call, so that its spectrum stays in the cache


def bind_analysis(device: Device, table: Table, field: Array, coefficients: Array) -> Launch:
    rows, spectrum, pieces = _plan_rows(device, table, field, table.degrees)
    threads, *plan = _plan_sums(device, table, field, sums_over_rows=True)
    arguments = (*plan, _parts(spectrum.reshape(-1, table.grid.rows, table.degrees)), _parts(coefficients))

    def transform(thread: int) -> None:
        for piece in pieces[thread]:
            spectrum[piece] = fft.rfft(rows[piece])[:, : table.degrees]

    def launch() -> None:
        _on_threads(transform, len(pieces))
        _on_threads(lambda thread: _analyse(thread, *arguments), threads)

    return launch


def bind_synthesis(device: Device, table: Table, coefficients: Array, field: Array) -> Launch:
    rows, spectrum, pieces = _plan_rows(device, table, field, table.grid.columns // 2 + 1)
    threads, *plan = _plan_sums(device, table, field, sums_over_rows=False)
    arguments = (
        *plan,
        _parts(coefficients),
        _parts(spectrum.reshape(-1, table.grid.rows, spectrum.shape[1])),
    )

    def transform(thread: int) -> None:
        for piece in pieces[thread]:
            rows[piece] = fft.irfft(spectrum[piece], table.grid.columns, norm="forward")

    def launch() -> None:
        _on_threads(lambda thread: _synthesise(thread, *arguments), threads)
        _on_threads(transform, len(pieces))

    return launch


def _on_threads(work: Callable[[int], None], threads: int) -> None:
    others = [_helper_thread(thread).submit(work, thread) for thread in range(1, threads)]
    work(0)
    for other in others:
        other.result()


@cache
def _helper_thread(thread: int) -> ThreadPoolExecutor:
    """Always the same one, so that its share of a table stays in one core's cache."""
    return ThreadPoolExecutor(1)


os.register_at_fork(after_in_child=_helper_thread.cache_clear)  # a child would wait for threads that it lacks


def _plan_rows(
    device: Device, table: Table, field: Array, orders: int
) -> tuple[Array, Array, list[list[slice]]]:
    """All the rows, zeros for so many orders of their spectra, and each thread's runs of them."""
    rows = field.reshape(-1, table.grid.columns)
    spectrum = device.upload(np.zeros((len(rows), orders), np.result_type(field.dtype, np.complex64)))
    threads = min(device.compute_units, len(rows))
    each = ceil_div(rows.nbytes, threads * _FFT_BYTES)
    size = round_up(ceil_div(len(rows), threads * each), 4)  # SciPy transforms four rows at once
    runs = [slice(first, first + size) for first in range(0, len(rows), size)]
    return rows, spectrum, [runs[first : first + each] for first in range(0, len(runs), each)]


def _parts(values: Array) -> Array:
    """(fields, n, 2 * orders) reals."""
    return values.reshape(-1, *values.shape[-2:]).view(values.real.dtype)


def _plan_sums(device: Device, table: Table, field: Array, sums_over_rows: bool) -> tuple[Array, ...]:
    """The threads, their tasks and scratch, the table's matrices and where each starts, and (-1)^order."""
    dtype, orders = field.dtype, _orders(field.dtype)
    north = ceil_div(table.grid.rows, 2)
    values = table.values(north, dtype)
    if sums_over_rows and table.grid.rows % 2:
        values[:, :, -1] /= 2  # the equator is its own mirror image, so it is summed twice
    values = np.pad(values, ((0, 0), (0, -table.degrees % orders), (0, 0)))
    axes = (0, 2, 1) if sums_over_rows else (2, 0, 1)
    matrices = [
        _interleaved(values[first + parity :: 2, first : first + orders].transpose(axes))
        for first in range(0, table.degrees, orders)
        for parity in (0, 1)
    ]
    sizes = np.array([matrix.size for matrix in matrices])
    # Moving a block's rows costs about as much as 16 degrees.
    costs = np.repeat(
        sizes[::2] + sizes[1::2] + 16 * north * orders, field.size // (table.grid.rows * table.grid.columns)
    )
    shares = share_out(costs, device.compute_units)
    longest = round_up(max(north, table.degrees), _TOGETHER)
    scratch = device.empty((len(shares) - 1, 3, longest * 2 * orders), dtype)
    signs = np.repeat((-1) ** np.arange(values.shape[1]), 2).astype(dtype)
    return (
        len(scratch),
        shares,
        scratch,
        device.upload(np.concatenate(matrices)),
        np.cumsum(sizes) - sizes,
        signs,
    )


def _orders(dtype: np.dtype[Any]) -> int:
    return REGISTER_BYTES // dtype.itemsize // 2


def _interleaved(matrix: NDArray[Any]) -> NDArray[Any]:
    """(sums, terms, orders), in the order that `_multiply` reads it."""
    padded = np.pad(matrix, ((0, -len(matrix) % _TOGETHER), (0, 0), (0, 0)))
    return padded.reshape(len(padded) // _TOGETHER, _TOGETHER, *matrix.shape[1:]).swapaxes(1, 2).ravel()


@helper
def _multiply(matrix: Array, at: int, source: Array, terms: int, target: Array, sums: int) -> None:
    width = lanes(source, 1)
    half = width // 2
    for first in range(0, sums * width, _TOGETHER * width):
        s0 = s1 = s2 = s3 = zeros(source, 1)
        for term in range(terms):
            values = load(source, term * width, 1)
            s0 += load_doubled(matrix, at) * values
            s1 += load_doubled(matrix, at + half) * values
            s2 += load_doubled(matrix, at + 2 * half) * values
            s3 += load_doubled(matrix, at + 3 * half) * values
            at += _TOGETHER * half
        store(target, first, s0)
        store(target, first + width, s1)
        store(target, first + 2 * width, s2)
        store(target, first + 3 * width, s3)


@njit(nogil=True, cache=True, _nrt=False, error_model="numpy")
def _analyse(
    thread: int,
    shares: Array,
    rooms: Array,
    table: Array,
    starts: Array,
    signs: Array,
    spectrum: Array,
    result: Array,
) -> None:
    scratch = rooms[thread]
    (fields, rows, pitch), degrees, width = spectrum.shape, result.shape[1], lanes(table, 1)
    north, sums = (rows + 1) // 2, scratch[2]
    for task in range(shares[thread], shares[thread + 1]):
        block, field = task // fields, task % fields
        left = block * width
        lowest, count = left // 2, 2 * degrees - left
        sign = load(signs, left, 1) * signs[left]  # of degree + order, at the lowest degree
        for row in range(north):
            upper = load_part(spectrum, (field * rows + row) * pitch + left, count, 1)
            lower = load_part(spectrum, ((field + 1) * rows - 1 - row) * pitch + left, count, 1) * sign
            store(scratch[0], row * width, upper + lower)
            store(scratch[1], row * width, upper - lower)
        corner = field * degrees * 2 * degrees + left
        for degree in range(lowest):
            store_part(result, corner + degree * 2 * degrees, count, zeros(table, 1))
        for parity in range(2):
            needed = (degrees - lowest - parity + 1) // 2
            _multiply(table, starts[2 * block + parity], scratch[parity], north, sums, needed)
            for index in range(needed):
                degree = lowest + parity + 2 * index
                store_part(result, corner + degree * 2 * degrees, count, load(sums, index * width, 1))


@njit(nogil=True, cache=True, _nrt=False, error_model="numpy")
def _synthesise(
    thread: int,
    shares: Array,
    rooms: Array,
    table: Array,
    starts: Array,
    signs: Array,
    source: Array,
    spectrum: Array,
) -> None:
    scratch = rooms[thread]
    (fields, rows, pitch), degrees, width = spectrum.shape, source.shape[1], lanes(table, 1)
    north, terms = (rows + 1) // 2, scratch[2]
    for task in range(shares[thread], shares[thread + 1]):
        block, field = task // fields, task % fields
        left = block * width
        lowest, count = left // 2, 2 * degrees - left
        for parity in range(2):
            needed = (degrees - lowest - parity + 1) // 2
            for index in range(needed):
                degree = lowest + parity + 2 * index
                at = (field * degrees + degree) * 2 * degrees + left
                store(terms, index * width, load_part(source, at, 2 * (degree - lowest + 1), 1))
            _multiply(table, starts[2 * block + parity], terms, needed, scratch[parity], north)
        sign = load(signs, left, 1) * signs[left]
        for row in range(north):
            even, odd = load(scratch[0], row * width, 1), load(scratch[1], row * width, 1)
            store_part(spectrum, ((field + 1) * rows - 1 - row) * pitch + left, count, (even - odd) * sign)
            store_part(spectrum, (field * rows + row) * pitch + left, count, even + odd)
