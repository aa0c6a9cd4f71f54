"""Lengths for numba-dpex, in its three styles."""

from functools import partial
from typing import Any

import dpnp
from numba_dpex import device_func, dpjit, kernel, prange

from kernelzoo.applications._shared.blocks import careful_lengths
from kernelzoo.applications._shared.dpex_launch import launcher, loop_body
from kernelzoo.applications._shared.ranges import INFINITY, SMALL
from kernelzoo.applications.l2_norm._python import measure_row
from kernelzoo.device import Array, Device, Launch

_in_loop, _in_kernel = loop_body(measure_row), device_func(measure_row)


def bind_array(device: Device, points: Array, norms: Array) -> Launch:
    def launch() -> None:
        norms[...] = 0  # this release of dpnp has a `fill` that loops in Python
        for axis in range(points.shape[1]):
            _add_square(norms, points[:, axis].copy())
        if SMALL**2 < float(norms.max()) < INFINITY:
            dpnp.sqrt(norms, out=norms)
        else:
            norms[...] = careful_lengths(dpnp, points)

    return launch


def bind_prange(device: Device, points: Array, norms: Array) -> Launch:
    return partial(_as_loop, points, norms)


def bind_kernel(device: Device, points: Array, norms: Array) -> Launch:
    return launcher(_as_kernel, norms.shape, points, norms)


@dpjit
def _add_square(total: Array, column: Array) -> None:
    total += column * column


@dpjit
def _as_loop(points: Array, norms: Array) -> None:
    for i in prange(norms.size):
        _in_loop(i, points, norms)


@kernel
def _as_kernel(item: Any, points: Array, norms: Array) -> None:
    _in_kernel(item.get_id(0), points, norms)
