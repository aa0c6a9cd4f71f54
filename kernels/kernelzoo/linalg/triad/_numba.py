"""The triad for Numba: one stretch of whole cache lines a thread."""

from functools import partial

from numba import njit, prange

from kernelzoo._geometry import CACHE_BYTES, LINE_BYTES
from kernelzoo._simd import REGISTER_BYTES, fence, lanes, load, share_of, store, stream
from kernelzoo.device import Array, Device, Launch

_LINE = LINE_BYTES // REGISTER_BYTES  # in registers


def bind(device: Device, a: Array, b: Array, c: Array, scalar: float) -> Launch:
    head = min(-a.ctypes.data % LINE_BYTES // a.itemsize, a.size)
    # An ordinary store first reads the line that it replaces: a fourth array's worth of traffic.
    streams = 3 * a.nbytes > CACHE_BYTES and a.flags.aligned
    return partial(_triad, a, b, c, scalar, head, streams, device.compute_units)


@njit(parallel=True, cache=True)
def _triad(a: Array, b: Array, c: Array, scalar: float, head: int, streams: bool, threads: int) -> None:
    width = lanes(a, _LINE)
    lines = (a.size - head) // width
    for thread in prange(threads):
        first, end = share_of(lines, thread, threads)
        for line in range(first, end):
            start = head + line * width
            result = load(b, start, _LINE) + scalar * load(c, start, _LINE)
            if streams:
                stream(a, start, result)
            else:
                store(a, start, result)
        fence()
    for i in range(head):
        a[i] = b[i] + scalar * c[i]
    for i in range(head + lines * width, a.size):
        a[i] = b[i] + scalar * c[i]
