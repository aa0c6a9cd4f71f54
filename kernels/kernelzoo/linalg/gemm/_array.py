"""The matrix product for NumPy and CuPy, which hand it to their BLAS."""

from functools import partial

from kernelzoo.device import Array, Device, Launch


def bind(device: Device, a: Array, b: Array, c: Array) -> Launch:
    return partial(device.xp.matmul, a, b, out=c)
