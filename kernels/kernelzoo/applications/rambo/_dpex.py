"""Momenta for numba-dpex, in its three styles."""

from functools import partial
from typing import Any

import dpnp
import numpy as np
from numba_dpex import device_func, dpjit, kernel, prange

from kernelzoo.applications._shared.dpex_launch import launcher, loop_body
from kernelzoo.applications.rambo._python import arguments_of, emit_particle
from kernelzoo.device import Array, Device, Launch

_in_loop, _in_kernel = loop_body(emit_particle), device_func(emit_particle)
_ONE, _TWO = np.float32(1), np.float32(2)


def bind_array(device: Device, *arrays: Array) -> Launch:
    *inputs, momenta, two_pi = arguments_of(*arrays)

    def launch() -> None:
        for column, values in enumerate(_as_arrays(*inputs, two_pi)):
            momenta[:, column] = values

    return launch


def bind_prange(device: Device, *arrays: Array) -> Launch:
    return partial(_as_loop, *arguments_of(*arrays))


def bind_kernel(device: Device, *arrays: Array) -> Launch:
    return launcher(_as_kernel, (arrays[0].size,), *arguments_of(*arrays))


@dpjit
def _as_arrays(polar: Array, azimuth: Array, product: Array, two_pi: float) -> tuple[Array, ...]:
    energy = -dpnp.log(product)
    across = _TWO * energy * dpnp.sqrt(polar * (_ONE - polar))
    angle = two_pi * azimuth
    return energy, across * dpnp.sin(angle), across * dpnp.cos(angle), energy * (_TWO * polar - _ONE)


@dpjit
def _as_loop(polar: Array, azimuth: Array, product: Array, momenta: Array, two_pi: float) -> None:
    for i in prange(polar.size):
        _in_loop(i, polar, azimuth, product, momenta, two_pi)


@kernel
def _as_kernel(
    item: Any, polar: Array, azimuth: Array, product: Array, momenta: Array, two_pi: float
) -> None:
    _in_kernel(item.get_id(0), polar, azimuth, product, momenta, two_pi)
