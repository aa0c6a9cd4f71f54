"""Principal components as array expressions. Numba centres in parallel, and leaves the rest to BLAS."""

from functools import partial

import numpy as np
from numba import njit

from kernelzoo.device import Array, Device, Launch


def bind(device: Device, data: Array, projection: Array, eigenvalues: Array, components: Array) -> Launch:
    return partial(_pca, data, projection, eigenvalues, components, np.ones_like(data[:, 0]))


@njit(parallel=True, cache=True)
def _centred(data: Array, means: Array) -> Array:
    return data - means


@njit(cache=True)
def _pca(data: Array, projection: Array, eigenvalues: Array, components: Array, ones: Array) -> None:
    centred = _centred(data, ones @ data / data.dtype.type(len(data)))
    values, vectors = np.linalg.eigh(centred.T @ centred)
    last = len(values) - 1
    for axis in range(len(values)):
        eigenvalues[axis] = values[last - axis] / (len(data) - 1)
        for component in range(components.shape[1]):
            components[axis, component] = vectors[axis, last - component]
    np.dot(centred, components, projection)
