"""The real spherical harmonic transform."""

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
    """Transform the real field `x` (..., rows, columns) into the complex coefficients `y` (..., L, L).

    They are indexed by degree and then order. L is the smaller of `lmax` and `mmax`, which default to the
    most that the grid resolves. The layer's `prepare_backward` takes `grad_y, grad_x`.
    """
    settings = {"grid": grid, "norm": norm, "csphase": csphase, "lmax": lmax, "mmax": mmax}
    return prepare_layer(variant, device, x, y, inverse=False, **settings)
