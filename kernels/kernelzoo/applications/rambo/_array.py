"""Momenta in the array style."""

import math

from kernelzoo.applications._shared.blocks import row_blocks
from kernelzoo.applications.rambo._shapes import by_particle
from kernelzoo.device import Array, Device, Launch


def bind(device: Device, *arrays: Array) -> Launch:
    xp = device.xp
    polar, azimuth, product, momenta = by_particle(*arrays)
    blocks = row_blocks(device, momenta, 8)

    def launch() -> None:
        for rows in blocks:
            u, angle, energy = polar[rows], 2 * math.pi * azimuth[rows], -xp.log(product[rows])
            across = 2 * energy * xp.sqrt(u * (1 - u))
            momenta[rows, 0] = energy
            momenta[rows, 1] = across * xp.sin(angle)
            momenta[rows, 2] = across * xp.cos(angle)
            momenta[rows, 3] = energy * (2 * u - 1)

    return launch
