import dpctl.memory
import dpnp
import numpy as np
from numpy.typing import DTypeLike

from kernelwatch.worker.arrays import Array, ArrayLibrary, Host, Shape


class Library(ArrayLibrary):
    kinds = ("sycl",)
    xp = dpnp
    # A view's `usm_data`, which dpctl's kernels take, starts where its allocation does. `as_usm_memory` would
    # mend that, but dpnp releases such memory in host tasks that need the GIL, and they deadlock with oneMKL.
    starts_its_allocation = True

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        return dpnp.empty(shape, dtype=dtype, sycl_queue=self._device.queue)

    def part(self, whole: Array, start: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        assert start == 0
        tensor = whole.get_array()  # its class is dpctl's or dpnp's, depending on the version
        return dpnp.asarray(type(tensor)(shape, dtype, buffer=tensor.usm_data))

    def write(self, array: Array, host: Host) -> None:
        self._device.sync()
        array[...] = np.require(host, requirements=["C", "W"])

    def read(self, array: Array) -> Host:
        self._device.sync()
        return np.asarray(dpnp.asnumpy(array))

    def copy(self, target: Array, source: Array) -> None:
        self._device.sync()
        target[...] = source
        self._device.sync()

    def fill_bytes(self, array: Array, byte: int) -> None:
        self._device.sync()
        dpctl.memory.as_usm_memory(array).memset(byte)  # `usm_data` may include a guard zone
