"""Distances for numba-dpex. Its array expressions cannot broadcast, so that style is missing."""

from functools import partial
from typing import Any

from numba_dpex import device_func, dpjit, kernel, prange

from kernelzoo.applications._shared.dpex_launch import launcher, loop_body
from kernelzoo.applications.pairwise_distance._python import measure_pair
from kernelzoo.device import Array, Device, Launch

_in_loop, _in_kernel = loop_body(measure_pair), device_func(measure_pair)


def bind_prange(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    return partial(_as_loop, first, second, distances)


def bind_kernel(device: Device, first: Array, second: Array, distances: Array) -> Launch:
    return launcher(_as_kernel, distances.shape, first, second, distances)


@dpjit
def _as_loop(first: Array, second: Array, distances: Array) -> None:
    for i in prange(first.shape[0]):
        for j in range(second.shape[0]):
            _in_loop(i, j, first, second, distances)


@kernel
def _as_kernel(item: Any, first: Array, second: Array, distances: Array) -> None:
    _in_kernel(item.get_id(0), item.get_id(1), first, second, distances)
