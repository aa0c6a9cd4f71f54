"""The transforms for Numba. They keep no table of Legendre functions, and work in float64 throughout.

The lanes of a vector are neighbouring rings, both in the FFT and in the Legendre sums, so the spectrum between
them is never transposed. A function is even or odd about the equator as degree + order is, so the sums run
over the northern rings alone.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelzoo._geometry import ceil_div, round_up
from kernelzoo._simd import element, load, sum_lanes, zeros
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._harmonics.numba.emitting import LANES, clear
from kernelzoo.sphere._harmonics.numba.fourier_plan import plan_fourier
from kernelzoo.sphere._harmonics.numba.job import ENTRY, Job
from kernelzoo.sphere._harmonics.numba.orders import analyse_order, synthesise_order
from kernelzoo.sphere._harmonics.numba.recurrence import (
    BAND_BLOCKS,
    Recurrence,
    northern_rings,
    plan_recurrence,
)
from kernelzoo.sphere._harmonics.numba.rings import analyse_block, synthesise_block
from kernelzoo.sphere._harmonics.tables import Table
from kernelzoo.sphere._shares import share_out
from kernelzoo.sphere._steps.numba.threads import Frame, arguments_of, in_parallel

_ANALYSE_BLOCKS, _ANALYSE_ORDERS, _SYNTHESISE_ORDERS, _SYNTHESISE_BLOCKS = range(4)
# Beside a step of the recurrence, for sharing the orders among threads.
_COST_OF_A_BAND, _COST_OF_A_TERM = 4, 1
_GAP = 2**12  # reals after a thread's scratch, which its prefetcher may read

Task = tuple[int, int, int, int, int]  # a stage, a field, its spectrum, and a range of blocks or orders


class Transforms:
    """The forward and the backward pass share the recurrence."""

    def __init__(self, device: Device, table: Table, dtype: np.dtype[Any]) -> None:
        self._device, self._fourier = device, plan_fourier(table.grid.columns)
        negligible = float(np.finfo(dtype).eps) / 16
        self._recurrence = plan_recurrence(device, table.grid.colatitudes, table.degrees, negligible)

    def bind_analysis(self, table: Table, field: Array, coefficients: Array) -> Launch:
        return self._bind(table, field, coefficients, (_ANALYSE_BLOCKS, _ANALYSE_ORDERS))

    def bind_synthesis(self, table: Table, coefficients: Array, field: Array) -> Launch:
        return self._bind(table, field, coefficients, (_SYNTHESISE_ORDERS, _SYNTHESISE_BLOCKS))

    def _bind(self, table: Table, field: Array, coefficients: Array, stages: tuple[int, int]) -> Launch:
        job, threads = _job(table, field.itemsize, stages[0] == _ANALYSE_BLOCKS), self._device.compute_units
        fields = field.size // (table.grid.rows * table.grid.columns)
        blocks = len(self._recurrence.reach) * BAND_BLOCKS
        # A spectrum ends with a real for each order.
        spectra = self._zeros(min(fields, threads), blocks * job.pitch + table.degrees)
        work = self._zeros(threads, self._fourier.size + _GAP)
        terms = self._zeros(threads, (table.degrees // 2 + 2) * ENTRY + _GAP)
        places = (field.ctypes.data, field.nbytes // fields, coefficients.ctypes.data)
        arguments = (job, self._fourier, self._recurrence, spectra, work, terms, places)
        costs = {stage: np.ones(len(job.rows)) for stage in (_ANALYSE_BLOCKS, _SYNTHESISE_BLOCKS)}
        costs |= dict.fromkeys((_ANALYSE_ORDERS, _SYNTHESISE_ORDERS), _order_costs(self._recurrence))
        rounds = [
            in_parallel(_work, threads, *_as_arrays(tasks), *arguments)
            for tasks in _schedule(fields, threads, stages, costs)
        ]

        def launch(_arrays: object = (field, coefficients)) -> None:  # only their addresses are passed on
            for each in rounds:
                each()

        return launch

    def _zeros(self, rows: int, size: int) -> Array:
        array = self._device.empty((rows, round_up(size, 8)), float)
        array.fill(0)
        return array


def _job(table: Table, itemsize: int, analyses: bool) -> Job:
    (by_degree, by_order, by_row), grid = table.factors(), table.grid
    north = ceil_div(grid.rows, 2)
    rings = northern_rings(grid.rows)[: round_up(north, LANES)]
    weights = by_row[rings]
    if analyses:
        weights /= 2  # the FFT of two rings at once gives twice their spectra
        weights[north:] = 0  # these repeat the first ring
        weights[0] /= 1 + grid.rows % 2  # the equator is its own mirror image

    def in_blocks(*pair: NDArray[Any]) -> NDArray[Any]:
        return np.stack([each.reshape(-1, LANES) for each in pair], 1)

    rows = in_blocks(rings, grid.rows - 1 - rings) * grid.columns
    by_ring = in_blocks(weights, weights * np.cos(grid.colatitudes[rings]))
    pitch = (table.degrees | 1) * ENTRY  # odd, so that the blocks do not share sets of a cache
    return Job(itemsize, grid.columns, table.degrees, rows, by_ring, by_degree, by_order, pitch)


def _order_costs(recurrence: Recurrence) -> NDArray[Any]:
    steps = np.diff(recurrence.offsets)
    is_needed = np.arange(len(steps))[:, None] < recurrence.reach
    bands = (steps[:, None] - recurrence.first_steps + _COST_OF_A_BAND) * is_needed
    return np.asarray(bands.sum(1) + _COST_OF_A_TERM * steps)


def _schedule(
    fields: int, threads: int, stages: tuple[int, int], costs: dict[int, NDArray[Any]]
) -> list[list[list[Task]]]:
    """Each thread's tasks, in rounds between which all wait.

    A thread takes whole fields while there are enough, so that their spectra stay in its cache. The rest are
    shared, one stage a round.
    """
    each, shared = divmod(fields, threads)
    rounds: list[list[list[Task]]] = []
    if each:
        rounds.append(
            [
                [
                    (stage, thread * each + field, thread, 0, len(costs[stage]))
                    for field in range(each)
                    for stage in stages
                ]
                for thread in range(threads)
            ]
        )
    for stage in stages if shared else ():
        count = len(costs[stage])
        shares = share_out(np.tile(costs[stage], shared), threads).tolist()
        shares += shares[-1:] * (threads + 1 - len(shares))
        rounds.append(
            [
                [
                    (
                        stage,
                        fields - shared + field,
                        field,
                        max(first - field * count, 0),
                        min(end - field * count, count),
                    )
                    for field in range(first // count, ceil_div(end, count))
                ]
                for first, end in zip(shares, shares[1:], strict=False)
            ]
        )
    return rounds


def _as_arrays(threads: list[list[Task]]) -> tuple[Array, Array]:
    return np.cumsum([0, *map(len, threads)]), np.array(
        [task for tasks in threads for task in tasks], np.int64
    )


def _work(thread: int, frame: Frame) -> None:
    shares, tasks, job, fourier, recurrence, spectra, all_work, all_terms, places = arguments_of(frame)
    work, terms = all_work[thread], all_terms[thread]
    row_bytes, nans = 2 * job.degrees * job.itemsize, len(recurrence.reach) * BAND_BLOCKS * job.pitch
    for task in range(shares[thread], shares[thread + 1]):
        stage, index, first, end = tasks[task, 0], tasks[task, 1], tasks[task, 3], tasks[task, 4]
        field, coefficients = places[0] + index * places[1], places[2] + index * job.degrees * row_bytes
        spectrum = spectra[tasks[task, 2]]
        # The sums skip what is negligible, but a NaN anywhere must reach every result.
        if stage == _ANALYSE_BLOCKS:
            for block in range(first, end):
                orders = element(recurrence.reach, block // BAND_BLOCKS)
                analyse_block(job, fourier, work, field, spectrum, block, orders)
        elif stage == _ANALYSE_ORDERS:
            totals = zeros(spectrum, 1)
            for block in range(len(job.rows)):
                totals += load(spectrum, block * job.pitch, 1) * 0
            for order in range(first, end):
                analyse_order(job, recurrence, terms, coefficients, spectrum, order, sum_lanes(totals))
            for degree in range(end - 1):
                left = max(first, degree + 1)
                clear(
                    coefficients + degree * row_bytes + 2 * left * job.itemsize,
                    2 * (end - left) * job.itemsize,
                )
        elif stage == _SYNTHESISE_ORDERS:
            for order in range(first, end):
                spectrum[nans + order] = synthesise_order(
                    job, recurrence, terms, coefficients, spectrum, order
                )
        else:
            totals = zeros(spectrum, 1)
            for order in range(0, job.degrees, LANES):
                totals += load(spectrum, nans + order, 1)
            for block in range(first, end):
                orders = element(recurrence.reach, block // BAND_BLOCKS)
                synthesise_block(job, fourier, work, field, spectrum, block, orders, sum_lanes(totals))
