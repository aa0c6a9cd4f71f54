"""Reading an array that a kernel returned, whichever library made it."""

import sys
from contextlib import suppress
from importlib import import_module
from typing import Any

import numpy as np

from kernelwatch.worker.arrays import Host

# Their arrays hold their values, or get them from work for which the harness waits.
_EAGER_LIBRARIES = {"jax", "jaxlib", "cupy", "cupyx", "pyopencl", "dpnp", "dpctl", "numba", "numba_cuda"}


def library_of(value: object) -> str:
    """The top-level package of the value's class, or "torch" for any subclass of a PyTorch class."""
    packages = [each.__module__.partition(".")[0] for each in type(value).__mro__]
    return "torch" if "torch" in packages else packages[0]


def is_array(value: object) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype")


def is_computed(value: Any) -> bool:
    """Whether reading the value is a plain copy. An unknown class may defer its work until it is read."""
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    if library in ("numpy", "ml_dtypes"):
        return isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject
    if library == "torch":
        return kind.__name__ in ("Tensor", "Parameter") and not (value.is_conj() or value.is_neg())
    is_sparse = library == "scipy" and hasattr(value, "nnz")
    return library in _EAGER_LIBRARIES or is_sparse or kind in (bool, int, float, complex)


def computed(value: Any) -> Any:
    """The value, with any lazy computation forced."""
    if is_computed(value):
        return value
    if library_of(value) == "torch" and is_computed(resolved := value.resolve_conj().resolve_neg()):
        return resolved
    if (host := on_host(value)).dtype.hasobject:
        with suppress(TypeError, ValueError):  # it holds no numbers
            host = np.array(host.tolist())
            host = host.astype(float) if host.dtype.hasobject else host
    return host


def jax_arrays_in(result: object) -> list[Any]:
    jax = sys.modules.get("jax")
    return [leaf for leaf in jax.tree.leaves(result) if isinstance(leaf, jax.Array)] if jax else []


def is_deferred(result: object) -> bool:
    return bool(jax_arrays_in(result))


def finished(result: Any) -> Any:
    """Waits for each JAX array in `result`: JAX has no device-wide sync, and forgets a dropped result."""
    return jax.block_until_ready(result) if (jax := sys.modules.get("jax")) else result


def is_random_key(value: Any) -> bool:
    """Whether it is an array of JAX's typed keys, which NumPy cannot hold."""
    jax = sys.modules.get("jax")
    return bool(
        jax and isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
    )


def without_key_type(value: Any) -> Any:
    """The integers behind JAX's typed keys, in the same memory. Any other value is returned as it is."""
    return sys.modules["jax"].random.key_data(value) if is_random_key(value) else value


def on_host(value: Any) -> Host:
    """The value as a NumPy array, which may share its memory."""
    library = library_of(value)
    if library == "torch":
        return np.asarray(import_module("kernelwatch.worker.arrays.torch_arrays").to_numpy(value))
    methods = ["asnumpy", "copy_to_host", "toarray"]  # dpnp's, Numba's for CUDA, and SciPy's sparse matrices'
    if library in ("cupy", "pyopencl"):
        methods.append("get")
    for method in methods:
        if hasattr(value, method):
            return np.asarray(getattr(value, method)())
    return np.asarray(without_key_type(value))
