"""Momenta for `@cuda.jit`: one particle a thread."""

from numba import cuda

from kernelzoo.applications._shared.cuda_launch import device_function, launcher
from kernelzoo.applications.rambo._python import arguments_of, emit_particle
from kernelzoo.device import Array, Device, Launch

_emit_particle = device_function(emit_particle)


def bind(device: Device, *arrays: Array) -> Launch:
    return launcher(_rambo, arrays[0].size, *arguments_of(*arrays))


@cuda.jit(cache=True)
def _rambo(polar: Array, azimuth: Array, product: Array, momenta: Array, two_pi: float) -> None:
    i = cuda.grid(1)
    if i < polar.size:
        _emit_particle(i, polar, azimuth, product, momenta, two_pi)
