"""Moving fields into ring form and back, with the conversion of 16-bit formats."""

import numpy as np

from kernelzoo._callbacks import Frame, Work, arguments_of, in_parallel
from kernelzoo.device import Array, Device, Launch
from kernelzoo.sphere._shares import share_out
from kernelzoo.sphere._steps import Cut
from kernelzoo.sphere._steps.numba.formats import BITS, narrowed, widened


def bind(work: Work, device: Device, field: Array, rings: Array, cut: Cut) -> Launch:
    shares = share_out(np.ones(len(rings)), device.compute_units)
    planes = field.reshape(-1, cut.points).view(BITS.get(field.dtype.name, field.dtype))
    return in_parallel(work, len(shares) - 1, shares, planes, rings, cut.length, cut.phases)


# Unsigned indices spare Numba's test for negative ones, so that these loops vectorise.
def pack(thread: int, frame: Frame) -> None:
    shares, planes, rings, length, phases = arguments_of(frame)
    for ring in range(shares[thread], shares[thread + 1]):
        start = ring // phases * phases * length + ring % phases
        count = min(length, planes.shape[1] - start)
        for plane in range(len(planes)):
            source, target = planes[plane, start:], rings[ring, plane]
            for at in range(count):
                target[np.uint64(at)] = widened(source[np.uint64(at * phases)])
            for at in range(count, length):
                target[np.uint64(at)] = 0
            for at in range(length, len(target)):
                target[np.uint64(at)] = target[np.uint64(at - length)]


def unpack(thread: int, frame: Frame) -> None:
    shares, planes, rings, length, phases = arguments_of(frame)
    for ring in range(shares[thread], shares[thread + 1]):
        start = ring // phases * phases * length + ring % phases
        for plane in range(len(planes)):
            source, target = rings[ring, plane], planes[plane, start:]
            for at in range(min(length, len(target))):
                target[np.uint64(at * phases)] = narrowed(source[np.uint64(at)], target)
