"""Isotropic massless four-momenta from uniform numbers, which are bound by log, sine and cosine.

With c = 2 polar - 1, s = sqrt(1 - c^2), phi = 2 pi azimuth and q = -ln(product), a particle's momentum is

    (q, q s sin(phi), q s cos(phi), q c)

Every variant takes s as 2 sqrt(polar (1 - polar)), which keeps its digits near the poles.
"""

from kernelzoo import _arguments
from kernelzoo.applications._shared import styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]


def prepare(
    variant: str, device: Device, polar: Array, azimuth: Array, product: Array, momenta: Array
) -> Launch:
    """Return a launch that fills `momenta` (events x particles x 4) from arrays of events x particles."""
    bind = styles.binder(__name__, variant, device, styles.EVERY)
    _arguments.check_leading("polar", polar, dimensions=2)
    _arguments.check_matching(polar.shape, polar.dtype, azimuth=azimuth, product=product)
    _arguments.check_matching((*polar.shape, 4), polar.dtype, momenta=momenta)
    _arguments.check_outputs({"momenta": momenta}, {"polar": polar, "azimuth": azimuth, "product": product})
    return bind(polar, azimuth, product, momenta)
