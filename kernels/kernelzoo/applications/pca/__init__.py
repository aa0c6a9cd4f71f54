"""Principal components, which are bound by one matrix product.

The columns are centred, and their sample covariance is decomposed. The data is projected on the eigenvectors
of the largest eigenvalues. Their signs are arbitrary.
"""

from kernelzoo import _arguments
from kernelzoo.applications._shared import styles
from kernelzoo.device import Array, Device, Launch

__all__ = ["prepare"]

_VARIANTS = (*styles.BASIC, "cpu/numba-array")


def prepare(
    variant: str, device: Device, data: Array, projection: Array, eigenvalues: Array, components: Array
) -> Launch:
    """Return a launch that fills the outputs: all eigenvalues, falling, and a column for each component."""
    bind = styles.binder(__name__, variant, device, _VARIANTS)
    _arguments.check_leading("data", data, dimensions=2)
    _arguments.check_dimensions("components", components, 2)
    (rows, columns), wanted = data.shape, components.shape[1]
    if rows < 2:
        raise ValueError(f"data has shape {data.shape}; expected two rows or more")
    _arguments.check_matching((columns, min(wanted, columns)), data.dtype, components=components)
    _arguments.check_matching((columns,), data.dtype, eigenvalues=eigenvalues)
    _arguments.check_matching((rows, wanted), data.dtype, projection=projection)
    _arguments.check_outputs(
        {"projection": projection, "eigenvalues": eigenvalues, "components": components}, {"data": data}
    )
    return bind(data, projection, eigenvalues, components)
