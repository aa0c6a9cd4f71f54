import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import DTypeLike

from kernelwatch.model.errors import Skip
from kernelwatch.worker.arrays import Array, ArrayLibrary, Host, MemoryCount, Shape
from kernelwatch.worker.arrays.dtypes import dtype_named, is_of_ml_dtypes


def to_numpy(tensor: Any) -> Host:
    """The tensor as a NumPy array. ml_dtypes' types cross DLPack as integers, since NumPy refuses them."""
    tensor = tensor.detach().to_dense().resolve_conj().resolve_neg().cpu()
    dtype = dtype_named(str(tensor.dtype).removeprefix("torch."))
    if is_of_ml_dtypes(dtype):
        return np.from_dlpack(tensor.view(getattr(torch, f"int{8 * dtype.itemsize}"))).view(dtype)
    return np.from_dlpack(tensor)


def from_numpy(host: Host) -> Any:
    """A tensor that may share the array's memory, and so must not be written to."""
    if not host.size:
        return torch.empty(host.shape, dtype=torch_dtype(host.dtype))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # PyTorch has no read-only tensors, and says so
        bits = torch.from_numpy(np.ascontiguousarray(host).reshape(-1).view(np.uint8))
    return bits.view(torch_dtype(host.dtype)).reshape(host.shape)


def torch_dtype(dtype: DTypeLike) -> Any:
    if not hasattr(torch, name := np.dtype(dtype).name):
        raise Skip(f"PyTorch {torch.__version__} has no {name}")
    return getattr(torch, name)


class Library(ArrayLibrary):
    kinds = ("cpu", "cuda")
    xp = torch
    keeps_strides = serves_references = True

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self._place = torch.device(device.kind)
        if threads := os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]:
            torch.set_num_threads(int(threads))  # or it would stop at the number of physical cores

    @contextmanager
    def starting_vendor_libraries(self) -> Iterator[MemoryCount]:
        """Makes the workspaces after the setup, which may set variables read at PyTorch's first matmul."""
        count = MemoryCount()
        if self._place.type != "cuda":
            yield count
        elif torch.cuda.memory_allocated():  # the module's import may have made some, which are not counted
            self._take_workspaces()
            yield count
        else:
            yield count
            missing = self._take_workspaces()
            with torch.cuda.stream(torch.cuda.Stream()):  # a new stream lacks them all
                count.kept = max(0, self._take_workspaces() - missing)

    def _take_workspaces(self) -> int:
        """Makes missing workspaces and returns their bytes. Each stream and thread (autograd's) has some."""
        shapes_for: dict[Any, list[tuple[int, ...]]] = {
            torch.mm: [(16, 16), (16, 16)],  # cuBLAS
            torch.nn.functional.linear: [(16, 16), (16, 16), (16,)],  # cuBLASLt, for products with a bias
            torch.nn.functional.conv2d: [(1, 8, 8, 8), (8, 8, 3, 3)],  # cuDNN
        }

        def run_all(_: object = None) -> None:
            for function, shapes in shapes_for.items():
                with suppress(RuntimeError):  # a case that needs this library will say why it fails
                    function(*(torch.ones(each, dtype=torch.float32, device=self._place) for each in shapes))

        before = torch.cuda.memory_allocated()
        run_all()
        with torch.inference_mode(False), torch.enable_grad():
            result = torch.ones((), device=self._place, requires_grad=True).clone()
            result.register_hook(run_all)
            result.backward()
        del result
        self._device.sync()
        return int(torch.cuda.memory_allocated() - before)

    def empty(self, shape: Shape, dtype: DTypeLike) -> Array:
        return torch.empty(shape, dtype=torch_dtype(dtype), device=self._place)

    def part(self, whole: Array, start: int, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        # Through DLPack, so that its storage starts where it does, as that of a new tensor would.
        stretch = torch.from_dlpack(whole[start : start + int(np.prod(shape)) * np.dtype(dtype).itemsize])
        return stretch.view(torch_dtype(dtype)).reshape(shape).detach()

    def strided(self, flat: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
        return flat.as_strided(shape, strides).detach()

    def write(self, array: Array, host: Host) -> None:
        array.detach().copy_(from_numpy(host).reshape(array.shape))

    def read(self, array: Array) -> Host:
        return to_numpy(array)

    def fill_bytes(self, array: Array, byte: int) -> None:
        array.detach().view(-1).view(torch.uint8).fill_(byte)

    def copy(self, target: Array, source: Array) -> None:
        target.detach().copy_(source)

    def release(self) -> None:
        if self._place.type == "cuda":
            torch.cuda.empty_cache()

    def arrays_in(self, value: object) -> list[Array]:
        if isinstance(value, torch.nn.Module):
            return [*value.parameters(), *value.buffers()]
        return [value] if isinstance(value, torch.Tensor) and value.layout == torch.strided else []

    def for_a_reference(self, host: Host) -> Array:
        return from_numpy(host).clone()

    def settings(self) -> dict[str, object]:
        backends = torch.backends
        settings = {
            "threads": torch.get_num_threads(),
            "deterministic": torch.are_deterministic_algorithms_enabled(),
        }
        # Since 2.9 the older switches refuse to be read once a newer one has been set.
        if hasattr(backends.cuda.matmul, "fp32_precision"):
            settings |= {
                "cuda.matmul.allow_tf32": backends.cuda.matmul.fp32_precision == "tf32",
                "cudnn.allow_tf32": backends.cudnn.conv.fp32_precision == "tf32",
                "mkldnn.matmul.fp32_precision": backends.mkldnn.matmul.fp32_precision,
            }
        else:
            settings |= {
                "cuda.matmul.allow_tf32": backends.cuda.matmul.allow_tf32,
                "cudnn.allow_tf32": backends.cudnn.allow_tf32,
            }
        settings |= {"cudnn.benchmark": backends.cudnn.benchmark, "mkldnn.enabled": backends.mkldnn.enabled}
        for dtype in ("fp16", "bf16"):
            name = f"allow_{dtype}_reduced_precision_reduction"
            settings[f"cuda.matmul.{name}"] = getattr(backends.cuda.matmul, name)
        return {f"torch.{name}": value for name, value in settings.items()}

    @contextmanager
    def counting_memory(self) -> Iterator[MemoryCount | None]:
        if self._place.type != "cuda":
            yield None
            return
        torch.cuda.reset_peak_memory_stats()
        before, count = torch.cuda.memory_allocated(), MemoryCount()
        yield count
        count.kept, count.peak = (
            torch.cuda.memory_allocated() - before,
            torch.cuda.max_memory_allocated() - before,
        )
