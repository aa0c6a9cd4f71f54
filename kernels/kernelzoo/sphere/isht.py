"""The inverse of the real spherical harmonic transform."""

from kernelzoo.device import Array, Device
from kernelzoo.sphere import Layer
from kernelzoo.sphere._harmonics import prepare_layer

__all__ = ["prepare"]


def prepare(
    variant: str,
    device: Device,
    x: Array,
    y: Array,
    *,
    grid: str = "equiangular",
    norm: str = "ortho",
    csphase: bool = True,
    lmax: int | None = None,
    mmax: int | None = None,
) -> Layer:
    """Transform the coefficients `x` into the field `y`. Shapes and settings are those of `sht.prepare`."""
    settings = {"grid": grid, "norm": norm, "csphase": csphase, "lmax": lmax, "mmax": mmax}
    return prepare_layer(variant, device, x, y, inverse=True, **settings)
