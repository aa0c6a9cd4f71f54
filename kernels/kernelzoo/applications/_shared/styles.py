"""Which module of a workload's folder each variant runs."""

import pkgutil
from collections.abc import Callable, Sequence

from kernelzoo import _arguments
from kernelzoo.device import Device, Launch

_BINDERS = {
    "cpu/python": "_python:bind",
    "cpu/numpy": "_array:bind",
    "cpu/numba-array": "_numba_array:bind",
    "cpu/numba": "_numba:bind",
    "opencl/kernel": "_kernel:bind",
    "cuda/cupy": "_array:bind",
    "cuda/kernel": "_kernel:bind",
    "cuda/numba": "_numba_cuda:bind",
    "sycl/dpnp": "_array:bind",
    "sycl/native": "_kernel:bind",
    "sycl/dpex-array": "_dpex:bind_array",
    "sycl/dpex-prange": "_dpex:bind_prange",
    "sycl/dpex-kernel": "_dpex:bind_kernel",
}
EVERY = tuple(_BINDERS)
BASIC = ("cpu/python", "cpu/numpy", "cpu/numba", "cuda/cupy", "sycl/dpnp")
FROM_C = ("opencl/kernel", "cuda/kernel", "sycl/native")


def binder(package: str, variant: str, device: Device, offered: Sequence[str]) -> Callable[..., Launch]:
    """The variant's `bind`. Its module, and the runtime that it needs, load when it is called."""
    _arguments.check_variant(package.rpartition(".")[2], variant, device, offered)
    name = f"{package}.{_BINDERS[f'{device.kind}/{variant}']}"
    return lambda *arguments: pkgutil.resolve_name(name)(device, *arguments)
