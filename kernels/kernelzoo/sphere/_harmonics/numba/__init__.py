"""The transforms for Numba. They keep no table of Legendre functions, and work in float64 throughout.

The lanes of a vector are neighbouring rings, both in the FFT and in the Legendre sums, so the spectrum
between them is never transposed. A function is even or odd about the equator as degree + order is, so the
sums run over the northern rings alone. They skip what is negligible, so a NaN is passed on separately.
"""

from typing import Any

import numpy as np

from kernelzoo._callbacks import Frame, arguments_of, in_parallel
from kernelzoo._geometry import LINE_BYTES, round_up
from kernelzoo._simd import element, load, sum_lanes, zeros
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._harmonics.numba.emitting import LANES, clear
from kernelzoo.sphere._harmonics.numba.fourier import transform
from kernelzoo.sphere._harmonics.numba.fourier_plan import plan_fourier
from kernelzoo.sphere._harmonics.numba.job import ENTRY, plan_job
from kernelzoo.sphere._harmonics.numba.orders import analyse_order, order_costs, synthesise_order
from kernelzoo.sphere._harmonics.numba.recurrence import BAND_BLOCKS, plan_recurrence
from kernelzoo.sphere._harmonics.numba.rings import merge_spectra, read_rings, split_spectra, write_rings
from kernelzoo.sphere._harmonics.numba.schedule import BLOCKS, ORDERS, schedule
from kernelzoo.sphere._harmonics.tables import Table

_GAP = 2**12  # reals after a thread's scratch, which its prefetcher may read


class Transforms:
    """The forward and the backward pass share the recurrence."""

    def __init__(self, device: Device, table: Table, dtype: np.dtype[Any]) -> None:
        self._device, self._fourier = device, plan_fourier(table.grid.columns)
        negligible = float(np.finfo(dtype).eps) / 16
        self._recurrence = plan_recurrence(device, table.grid.colatitudes, table.degrees, negligible)

    def bind_analysis(self, table: Table, field: Array, coefficients: Array) -> Launch:
        return self._bind(table, field, coefficients, analyses=True)

    def bind_synthesis(self, table: Table, coefficients: Array, field: Array) -> Launch:
        return self._bind(table, field, coefficients, analyses=False)

    def _bind(self, table: Table, field: Array, coefficients: Array, analyses: bool) -> Launch:
        job, threads = plan_job(table, field, coefficients, analyses), self._device.compute_units
        fields = field.nbytes // job.field_bytes
        spectra = self._zeros(min(fields, threads), job.nans + table.degrees)
        work = self._zeros(threads, self._fourier.size + _GAP)
        terms = self._zeros(threads, (table.degrees // 2 + 2) * ENTRY + _GAP)
        arguments = (job, self._fourier, self._recurrence, spectra, work, terms)
        costs = [(BLOCKS, np.ones(len(job.rows))), (ORDERS, order_costs(self._recurrence))]
        rounds = [
            in_parallel(_work, len(shares) - 1, shares, tasks, *arguments)
            for shares, tasks in schedule(fields, threads, dict(costs if analyses else costs[::-1]))
        ]

        def launch(_arrays: object = (field, coefficients)) -> None:  # the job has only their addresses
            for each in rounds:
                each()

        return launch

    def _zeros(self, rows: int, size: int) -> Array:
        array = self._device.empty((rows, round_up(size, LINE_BYTES // 8)), float)
        array.fill(0)
        return array


def _work(thread: int, frame: Frame) -> None:
    shares, tasks, job, fourier, recurrence, spectra, all_work, all_terms = arguments_of(frame)
    work, terms, pair = all_work[thread], all_terms[thread], 2 * job.itemsize
    for task in range(shares[thread], shares[thread + 1]):
        stage, index, first, end = tasks[task, 0], tasks[task, 1], tasks[task, 3], tasks[task, 4]
        field = job.field + index * job.field_bytes
        coefficients = job.coefficients + index * job.degrees * job.degrees * pair
        spectrum = spectra[tasks[task, 2]]
        nan = zeros(spectrum, 1)
        if stage == BLOCKS:
            for order in range(0, job.degrees, LANES):
                nan += load(spectrum, job.nans + order, 1)
            for block in range(first, end):
                orders = element(recurrence.reach, block // BAND_BLOCKS)
                if job.analyses:
                    read_rings((work, fourier.inputs, job.rows), (field, job.itemsize, block, job.columns))
                else:
                    merge_spectra(job, work, fourier.inputs, spectrum, block, orders, sum_lanes(nan))
                transform(work, fourier.passes, len(fourier.passes), fourier.factors, fourier.sources)
                if job.analyses:
                    split_spectra(job, work, fourier.outputs, spectrum, block, orders)
                else:
                    write_rings((work, fourier.outputs, job.rows), (field, job.itemsize, block, job.columns))
        elif job.analyses:
            for block in range(len(job.rows)):
                nan += load(spectrum, block * job.pitch, 1) * 0
            for order in range(first, end):
                analyse_order(job, recurrence, terms, coefficients, spectrum, order, sum_lanes(nan))
            for degree in range(end - 1):
                left = max(first, degree + 1)
                clear(coefficients + (degree * job.degrees + left) * pair, (end - left) * pair)
        else:
            for order in range(first, end):
                synthesise_order(job, recurrence, terms, coefficients, spectrum, order)
