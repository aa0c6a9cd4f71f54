"""The transforms for NumPy and CuPy: the library's FFT, and a matrix product for each order."""

from typing import Any

import numpy as np

from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._harmonics.tables import Table


def bind_analysis(device: Device, table: Table, field: Array, coefficients: Array) -> Launch:
    xp, (rows, columns), degrees = device.xp, field.shape[-2:], table.degrees
    matrices = device.upload(table.values(rows, field.dtype).transpose(1, 0, 2))
    source, target = field.reshape(-1, rows, columns), coefficients.reshape(-1, degrees, degrees)

    def launch() -> None:
        target[...] = _multiply(xp, matrices, _fft(xp).rfft(source)[..., :degrees])

    return launch


def bind_synthesis(device: Device, table: Table, coefficients: Array, field: Array) -> Launch:
    xp, (rows, columns), degrees = device.xp, field.shape[-2:], table.degrees
    matrices = device.upload(table.values(rows, field.dtype).transpose(1, 2, 0))
    source, target = coefficients.reshape(-1, degrees, degrees), field.reshape(-1, rows, columns)
    spectrum = device.upload(np.zeros((len(source), rows, columns // 2 + 1), coefficients.dtype))

    def launch() -> None:
        spectrum[..., :degrees] = _multiply(xp, matrices, xp.tril(source))
        # cuFFT leaves its result undefined unless these are zero.
        spectrum.imag[..., 0] = 0
        if columns % 2 == 0:
            spectrum.imag[..., -1] = 0
        target[...] = _fft(xp).irfft(spectrum, columns, norm="forward")

    return launch


def _multiply(xp: Any, matrices: Array, values: Array) -> Array:
    """Complex (fields, n, orders) by real (orders, m, n). All fields' parts are columns of one product."""
    parts = xp.ascontiguousarray(values.transpose(2, 1, 0)).view(matrices.dtype)
    return xp.matmul(matrices, parts).view(values.dtype).transpose(2, 1, 0)


def _fft(xp: Any) -> Any:
    if xp is not np:
        return xp.fft
    from scipy import fft  # faster than NumPy's own in float32

    return fft
