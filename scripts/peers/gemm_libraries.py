"""Other libraries' products, on the inputs of a GEMM suite's case. Each gives a call that returns C."""

import ctypes
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from benchmarks.gemm_suite.values import dtype_of
from kernelwatch.suites.gemm.spec import GemmSpec

Call = Callable[[], Any]
_GROUP = 256  # the most weights to a scale that PyTorch's 4-bit operator takes
_AOCL_FLOAT32, _AOCL_PER_CHANNEL = 12, 2


def pytorch(name: str, spec: GemmSpec, a: Any, b: Any, scale: Any) -> Call:
    """`b` is (k, n), with 4-bit weights widened to bytes."""
    torch = import_module("torch")
    torch.set_grad_enabled(False)

    def tensor(array: Any) -> Any:
        is_half = array.dtype.name == "bfloat16"
        return torch.tensor(array.view(np.int16)).view(torch.bfloat16) if is_half else torch.tensor(array)

    x, y, weights = tensor(a), tensor(b), tensor(np.ascontiguousarray(b.T))
    if name == "mm":
        return partial(torch.mm, x, y, out=torch.mm(x, y))
    if name == "linear":
        return partial(torch.nn.functional.linear, x, weights)
    if name == "int_mm":
        return partial(torch._int_mm, x, y, out=torch._int_mm(x, y))
    if name == "onednn" and spec.a_type == "u8":
        packed = torch.ops.onednn.qlinear_prepack(weights, list(x.shape))
        unscaled = (x, 1.0, 0, packed, torch.ones(1), torch.zeros(1, dtype=torch.int64), None, 1.0, 0)
        return partial(torch.ops.onednn.qlinear_pointwise, *unscaled, torch.float32, "none", [], "")
    if name == "onednn":
        if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
            raise NotImplementedError("oneDNN needs AVX-512 for bfloat16")
        packed = torch.ops.mkldnn._reorder_linear_weight(weights, spec.m)
        return partial(torch.ops.mkldnn._linear_pointwise, x, packed, None, "none", [], "")
    packed = torch.ops.aten._convert_weight_to_int4pack_for_cpu(weights.int() + 8, 1)
    scales = torch.zeros(spec.k // _GROUP, spec.n, 2, dtype=torch.bfloat16)
    scales[..., 0] = torch.tensor(scale)
    return partial(torch.ops.aten._weight_int4pack_mm_for_cpu, x, packed, _GROUP, scales)


def aocl(spec: GemmSpec, a: Any, b: Any, scale: Any) -> Call:
    """`b` is as it is stored. AOCL_DLP names the library's file."""
    library, number, letter = ctypes.CDLL(os.environ["AOCL_DLP"]), ctypes.c_int64, ctypes.c_char
    types = f"{spec.a_type}{spec.b_type}{spec.acc_type}o"
    m, n, k, by_rows, plain = number(spec.m), number(spec.n), number(spec.k), letter(b"r"), letter(b"n")
    c, tag = _aligned(spec.m * spec.n, dtype_of(spec.c_type)), plain
    if spec.tag_b == "reorder":
        size_of = getattr(library, f"aocl_get_reorder_buf_size_{types}{spec.acc_type}")
        size_of.restype, tag = ctypes.c_size_t, letter(b"r")
        stored, b = b, _aligned(size_of(by_rows, plain, letter(b"B"), k, n, None), np.dtype(np.uint8))
        reorder = getattr(library, f"aocl_reorder_{types}{spec.acc_type}")
        reorder(by_rows, plain, letter(b"B"), _pointer(stored), _pointer(b), k, n, n, None)
    metadata = np.zeros(64, np.int64)  # its fields are all of eight bytes, as are those of the two below
    if scale is not None:
        factors = np.array([scale.ctypes.data, spec.n, _AOCL_FLOAT32 | _AOCL_PER_CHANNEL << 32])
        operation = np.array([0, factors.ctypes.data, 1, 0])
        metadata[7] = operation.ctypes.data
    real = ctypes.c_int32 if spec.acc_type == "s32" else ctypes.c_float
    inputs = (_pointer(a), k, plain, _pointer(b), n, tag)
    outputs = (real(0), _pointer(c), n, _pointer(metadata))
    arguments = (by_rows, plain, plain, m, n, k, real(1), *inputs, *outputs)
    multiply = getattr(library, f"aocl_gemm_{types}{spec.c_type}")

    def call(_memory: object = locals()) -> Any:
        multiply(*arguments)
        return c

    return call


def _aligned(count: int, dtype: np.dtype[Any]) -> Any:
    buffer = np.zeros(count * dtype.itemsize + 64, np.uint8)
    return buffer[-buffer.ctypes.data % 64 :][: count * dtype.itemsize].view(dtype)


def _pointer(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)
