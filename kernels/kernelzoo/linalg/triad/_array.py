"""The triad for NumPy and CuPy: two passes, and no temporary unless `a` is `b`."""

from kernelzoo._memory import is_same
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, a: Array, b: Array, c: Array, scalar: float) -> Launch:
    xp = device.xp
    scaled = xp.empty_like(a) if is_same(a, b) else a

    def launch() -> None:
        xp.multiply(c, scalar, out=scaled)
        xp.add(scaled, b, out=a)

    return launch
