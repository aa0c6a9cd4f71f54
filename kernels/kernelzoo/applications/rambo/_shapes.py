"""To most styles, the particles of all events are one list."""

from kernelzoo.device import Array


def by_particle(polar: Array, azimuth: Array, product: Array, momenta: Array) -> tuple[Array, ...]:
    return polar.reshape(-1), azimuth.reshape(-1), product.reshape(-1), momenta.reshape(-1, 4)
