"""JAX has no call that changes an array, so new inputs go straight into the memory of the old ones.

Whatever holds an input, such as a closure, then sees the new values, as it does in the other libraries.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import jax
import numpy as np
from numpy.typing import DTypeLike

from kernelwatch.worker.arrays import Array, ArrayLibrary, Host, Shape
from kernelwatch.worker.arrays.any_array import without_key_type

_WIDE = ("float64", "complex128", "int64", "uint64")


class Library(ArrayLibrary):
    kinds = ("cpu", "cuda")
    xp = jax.numpy
    serves_references, has_outputs = True, False
    donates = True

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self._place = jax.devices(device.kind)[0]
        jax.config.update("jax_default_device", self._place)
        self._has_widened = False

    def prepare_for(self, dtype: np.dtype[Any]) -> None:
        if dtype.name in _WIDE and not jax.config.jax_enable_x64:
            self._has_widened = True
            jax.config.update("jax_enable_x64", True)

    def release(self) -> None:
        if self._has_widened:
            self._has_widened = False
            jax.config.update("jax_enable_x64", False)

    def native(self, dtype: np.dtype[Any]) -> np.dtype[Any]:
        canonical: np.dtype[Any] = jax.dtypes.canonicalize_dtype(dtype)
        return canonical

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        return jax.device_put(np.zeros(shape, dtype), self._place)

    def write(self, array: Array, host: Host) -> None:
        self.wait()
        host = np.ascontiguousarray(host)
        self._move(array.unsafe_buffer_pointer(), host.ctypes.data, host.nbytes)

    def read(self, array: Array) -> Host:
        """Copies straight from the buffer, since JAX caches its first host copy of a GPU array."""
        host = np.empty(array.shape, array.dtype)
        self._move(host.ctypes.data, array.block_until_ready().unsafe_buffer_pointer(), host.nbytes)
        return host

    def fill_bytes(self, array: Array, byte: int) -> None:
        self.write(array, np.full(array.nbytes, byte, np.uint8))

    def wait(self) -> None:
        for array in jax.live_arrays(self._place.platform):
            array.block_until_ready()

    def arrays_in(self, value: object) -> list[Array]:
        with suppress(TypeError, ValueError):  # flattening sorts a dict's keys, which can fail
            arrays = (leaf for leaf in jax.tree.leaves(value) if isinstance(leaf, jax.Array))
            return [without_key_type(each) for each in arrays if not each.is_deleted()]
        return []

    @contextmanager
    def computing_a_reference(self) -> Iterator[None]:
        wide = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64
        with wide(True), jax.default_device(jax.devices("cpu")[0]):
            yield

    def for_a_reference(self, host: Host) -> Array:
        return jax.numpy.asarray(host)

    def settings(self) -> dict[str, object]:
        names = ("jax_enable_x64", "jax_default_matmul_precision", "jax_disable_jit")
        return {name: getattr(jax.config, name) for name in names}

    def _move(self, target: int, source: int, nbytes: int) -> None:
        if self._device.is_gpu:
            self._device.move_bytes(target, source, nbytes)
        else:
            ctypes.memmove(target, source, nbytes)
