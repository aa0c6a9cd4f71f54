"""The transforms for NumPy and CuPy: the library's FFT, and a matrix product for each order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._harmonics.tables import Table

MOST_ENTRIES = 2**30


class Transforms:
    def __init__(self, device: Device, table: Table, dtype: np.dtype[Any]) -> None:
        if table.degrees**2 * table.grid.rows > MOST_ENTRIES:
            raise ValueError(
                f"lmax is {table.degrees}, which with {table.grid.rows} rows makes a table of more than the "
                f"limit of {MOST_ENTRIES} entries; pass a smaller one, or use cpu/numba, which keeps no table"
            )
        self._device, self._dtype = device, dtype

    def bind_analysis(self, table: Table, field: Array, coefficients: Array) -> Launch:
        xp, (rows, columns), degrees = self._device.xp, field.shape[-2:], table.degrees
        matrices = self._device.upload(_values(table, self._dtype).transpose(1, 0, 2))
        source, target = field.reshape(-1, rows, columns), coefficients.reshape(-1, degrees, degrees)

        def launch() -> None:
            target[...] = _multiply(xp, matrices, _fft(xp).rfft(source)[..., :degrees])

        return launch

    def bind_synthesis(self, table: Table, coefficients: Array, field: Array) -> Launch:
        xp, (rows, columns), degrees = self._device.xp, field.shape[-2:], table.degrees
        matrices = self._device.upload(_values(table, self._dtype).transpose(1, 2, 0))
        source, target = coefficients.reshape(-1, degrees, degrees), field.reshape(-1, rows, columns)
        spectrum = self._device.upload(np.zeros((len(source), rows, columns // 2 + 1), coefficients.dtype))

        def launch() -> None:
            spectrum[..., :degrees] = _multiply(xp, matrices, xp.tril(source))
            # cuFFT leaves its result undefined unless these are zero.
            spectrum.imag[..., 0] = 0
            if columns % 2 == 0:
                spectrum.imag[..., -1] = 0
            target[...] = _fft(xp).irfft(spectrum, columns, norm="forward")

        return launch


def _values(table: Table, dtype: np.dtype[Any]) -> NDArray[Any]:
    """(degrees, orders, rows). It is zero where order > degree."""
    (by_degree, by_order, by_row), rows = table.factors(), table.grid.rows
    cosines, sines = np.cos(table.grid.colatitudes), np.sin(table.grid.colatitudes)
    values = np.zeros((table.degrees, table.degrees, rows), dtype)
    older, old = np.zeros((2, table.degrees, rows))
    old[0] = (4 * np.pi) ** -0.5
    for degree in range(table.degrees):
        if degree:
            squares = np.arange(degree)[:, None] ** 2
            rise = np.sqrt((4 * degree**2 - 1) / (degree**2 - squares))
            fall = np.sqrt(((degree - 1) ** 2 - squares) / (4 * (degree - 1) ** 2 - 1))
            older[:degree] = rise * (cosines * old[:degree] - fall * older[:degree])
            older[degree] = np.sqrt(1 + 0.5 / degree) * sines * old[degree - 1]
            older, old = old, older
        entries = by_degree[degree] * by_order[: degree + 1, None] * by_row * old[: degree + 1]
        # Near a pole these fall far below rounding, and their subnormal products would be slow.
        values[degree, : degree + 1] = np.where(np.abs(entries) < np.finfo(dtype).eps ** 2, 0, entries)
    return values


def _multiply(xp: Any, matrices: Array, values: Array) -> Array:
    """Complex (fields, n, orders) by real (orders, m, n). All fields' parts are columns of one product."""
    parts = xp.ascontiguousarray(values.transpose(2, 1, 0)).view(matrices.dtype)
    return xp.matmul(matrices, parts).view(values.dtype).transpose(2, 1, 0)


def _fft(xp: Any) -> Any:
    if xp is not np:
        return xp.fft
    from scipy import fft  # faster than NumPy's own in float32

    return fft
