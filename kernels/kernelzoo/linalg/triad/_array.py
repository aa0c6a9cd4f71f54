"""The triad for NumPy and CuPy: two passes and no temporary."""

from kernelzoo.device import Array, Device, Launch


def bind(device: Device, a: Array, b: Array, c: Array, scalar: float) -> Launch:
    xp = device.xp

    def launch() -> None:
        xp.multiply(c, scalar, out=a)
        xp.add(a, b, out=a)

    return launch
