"""The contents of the array libraries' values. Layout, storage format and device make no difference."""

import math
import sys
from collections.abc import Callable
from typing import Any

from kernelwatch.model.results import OPAQUE, ValuePart, sample_of

_Contents = list[tuple[str, object]]  # by the step from the value; the empty step replaces the value
_LARGEST_READ = 2**27  # elements: an array with more is not read in full
_MOST_SUMS = 2**14
_MOST_COLUMNS = 512
_DEVICE_ARRAYS = ("jax", "jaxlib", "cupy", "pyopencl", "dpnp", "dpctl", "numba", "numba_cuda")


def library_parts(value: Any, most: int) -> _Contents | None:
    """What a known library's value holds, with about `most` elements of an array. None for other values."""
    for kind in type(value).__mro__:
        read = _READERS.get(str(kind.__module__).partition(".")[0])
        if read and (contents := read(value, most)) is not None:
            return contents
    return None


def epsilon_in(dtype: Any) -> float:
    """The epsilon of a NumPy or PyTorch dtype, or 0 unless it holds floating-point numbers."""
    if type(dtype).__module__ == "torch":
        return (
            float(sys.modules["torch"].finfo(dtype).eps) if dtype.is_floating_point or dtype.is_complex else 0
        )
    if "float" not in dtype.name and "complex" not in dtype.name:
        return 0.0
    return float(sys.modules.get("ml_dtypes", sys.modules["numpy"]).finfo(dtype).eps)


def _of_numpy(value: Any, most: int) -> _Contents | None:
    np = sys.modules["numpy"]
    if not isinstance(value, np.ndarray | np.generic):
        return None
    if hasattr(value, "filled") and not value.dtype.names:  # what lies under a mask is arbitrary
        return [("", value.filled(np.zeros((), value.dtype))), (".mask", np.ma.getmaskarray(value))]
    value = np.asarray(value)
    if value.dtype.names:
        return [("", {name: value[name] for name in value.dtype.names})]
    if value.dtype.kind in "OSUT":
        if value.size <= most:
            return [("", value.tolist())]
        return [
            ("", ValuePart("object")),
            (".shape", value.shape),
            (".flat", _sampled(value, most)[0].tolist()),
        ]
    if value.dtype.kind in "mM":  # in one unit, and as integers, which must be equal
        return [("", value.astype(f"{value.dtype.kind}8[ns]").view(np.int64))]
    return _of_numbers(value, most, epsilon_in(value.dtype))


def _sampled(values: Any, most: int) -> tuple[Any, tuple[range, ...]]:
    if not (sample := sample_of(values.shape, most)):
        return values, sample
    np = sys.modules["numpy"]
    return values.flat[
        np.concatenate([np.arange(each.start, each.stop, each.step) for each in sample])
    ], sample


def _of_numbers(values: Any, most: int, epsilon: float) -> _Contents:
    kept, sample = _sampled(values, most)
    if values.dtype.kind == "c":
        dtype = "complex64" if values.itemsize <= 8 else "complex128"
    elif epsilon:
        dtype = "float32" if values.itemsize <= 4 else "float64"
    else:
        dtype = values.dtype.name if values.dtype.kind in "biu" else "int8"
    contents: _Contents = [
        ("", ValuePart("numbers", values.shape, kept.astype(dtype).tobytes(), dtype, epsilon, sample))
    ]
    if sample and values.size <= _LARGEST_READ and values.flags.c_contiguous:  # these cover the rest
        width = -(-values.size // min(most, _MOST_SUMS))
        blocks = values.reshape(-1)[: values.size // width * width].reshape(-1, width)
        wide = "complex128" if values.dtype.kind == "c" else "float64" if epsilon else "int64"
        with sys.modules["numpy"].errstate(all="ignore"):
            sums = blocks.sum(axis=1, dtype=wide)
        contents.append(
            (
                f" (its sums of {width} elements)",
                ValuePart("numbers", sums.shape, sums.tobytes(), wide, epsilon),
            )
        )
    return contents


def _of_torch(value: Any, most: int) -> _Contents | None:
    torch = sys.modules["torch"]
    if isinstance(value, torch.nn.Module):
        return [("", ValuePart("object")), *((f".{name}", each) for name, each in value.named_parameters())]
    if not isinstance(value, torch.Tensor):
        return None
    tensor = (value.dequantize() if value.is_quantized else value).detach()
    epsilon, is_sparse = epsilon_in(tensor.dtype), tensor.layout != torch.strided
    if is_sparse and tensor.numel() > most:
        entries = tensor.to_sparse_coo().coalesce().cpu()
        return _of_entries(tuple(tensor.shape), entries.indices().numpy(), entries.values().numpy())
    if tensor.numel() > _LARGEST_READ:
        tensor = tensor[:: -(-tensor.numel() // _LARGEST_READ)]
    tensor = tensor.to_dense().resolve_conj().resolve_neg().cpu()
    if epsilon and tensor.element_size() < 4:  # NumPy lacks most such dtypes
        tensor = tensor.float()
    if "numpy" in sys.modules:
        contents = _of_numbers(tensor.numpy(), most, epsilon)
    else:
        contents = [("", tensor.tolist() if tensor.numel() <= most else OPAQUE)]
    return [*contents, (".grad", value.grad)] if value.is_leaf and value.grad is not None else contents


def _of_device_array(value: Any, most: int) -> _Contents | None:
    if not (hasattr(value, "shape") and hasattr(value, "dtype")):
        return None
    from kernelwatch.worker.arrays.any_array import on_host

    return [("", on_host(value) if math.prod(value.shape) <= _LARGEST_READ else OPAQUE)]


def _of_pandas(value: Any, most: int) -> _Contents | None:
    pandas = sys.modules["pandas"]
    if isinstance(value, pandas.DataFrame):
        if value.shape[1] > _MOST_COLUMNS or not value.columns.is_unique:
            return [("", value.to_numpy()), (".columns", value.columns), (".index", value.index)]
        return [("", {str(name): column.array for name, column in value.items()}), (".index", value.index)]
    if isinstance(value, pandas.Series):
        return [("", value.array), (".index", value.index)]
    if isinstance(value, pandas.MultiIndex):
        return [("", [value.get_level_values(level) for level in range(value.nlevels)])]
    if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
        return [("", value.to_numpy("datetime64[ns]") if value.dtype.kind == "M" else value.to_numpy())]
    if value is pandas.NA or value is pandas.NaT:
        return [("", math.nan)]
    return [("", str(value))] if pandas.api.types.is_scalar(value) else [("", OPAQUE)]


def _of_xarray(value: Any, most: int) -> _Contents | None:
    xarray = sys.modules["xarray"]
    if isinstance(value, xarray.Variable):
        return [("", value.data if value._in_memory else OPAQUE), (".dims", [*map(str, value.dims)])]
    if isinstance(value, xarray.DataArray):
        return [("", value.variable), (".coords", dict(value.coords.variables))]
    return [("", dict(value.variables) if isinstance(value, xarray.Dataset) else OPAQUE)]


def _of_sparse(value: Any, most: int) -> _Contents | None:
    """SciPy's sparse arrays, and those of the package `sparse`."""
    if not hasattr(type(value), "nnz") or not hasattr(value, "asformat"):
        return None
    if math.prod(value.shape) <= most:
        return [("", value.todense())]
    entries = value.asformat("coo")
    coordinates = entries.coords if hasattr(entries, "coords") else (entries.row, entries.col)
    return _of_entries(value.shape, coordinates, entries.data, getattr(value, "fill_value", 0))


def _of_entries(shape: tuple[int, ...], coordinates: Any, entries: Any, fill: Any = 0) -> _Contents:
    """Sums of the entries, grouped by a hash of their place. Order, duplicates and stored zeros drop out."""
    np = sys.modules["numpy"]
    places = np.zeros(len(entries), np.uint64)
    for axis in coordinates:
        places = (places + axis.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        places ^= places >> np.uint64(29)
    groups, offsets = (places % np.uint64(_MOST_SUMS)).astype(np.intp), np.nan_to_num(fill)
    sums = sum(np.bincount(groups, half(entries), _MOST_SUMS) for half in (np.real, np.imag))
    sums = sums - np.real(offsets) * np.bincount(groups, minlength=_MOST_SUMS)
    part = ValuePart("numbers", sums.shape, sums.tobytes(), "float64", epsilon_in(entries.dtype))
    return [("", ValuePart("sparse", tuple(map(int, shape)))), (" (its sums of scattered entries)", part)]


_READERS: dict[str, Callable[[Any, int], _Contents | None]] = {
    "numpy": _of_numpy,
    "torch": _of_torch,
    "pandas": _of_pandas,
    "xarray": _of_xarray,
    "scipy": _of_sparse,
    "sparse": _of_sparse,
    **dict.fromkeys(_DEVICE_ARRAYS, _of_device_array),
}
