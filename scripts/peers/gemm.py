"""Cases of a GEMM suite, with other libraries as variants.

OpenBLAS and CLBlast pass the suite's check. PyTorch and AOCL-DLP, which round in ways of their own, must come
within 1% of the largest element.
"""

import ctypes
import ctypes.util
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.gemm_suite import GemmCase
from benchmarks.gemm_suite.values import matrices_of, matrix_draw
from kernelwatch import Benchmark
from kernelwatch.suites.gemm.spec import GemmSpec, Operand, Operation
from scripts.peers import gemm_libraries

_ROW_MAJOR, _NO_TRANSPOSE = 101, 111  # in CLBlast's C interface
_SCALE, _ZERO = Operand("scale", "n", "f32", None), Operand("zero", "n", "s8", None)
_BIAS = Operation("bias", (Operand("bias", "n", "f32", None),))


def _product(types: str, *operations: Operation, **tags: Any) -> Callable[..., GemmSpec]:
    """`types` are those of A, B, C and the accumulator."""
    a, b, c, accumulator = types.split()
    return partial(GemmSpec, a, b, c, accumulator, operations=operations, **tags)


_reordered = partial(_product, tag_b="reorder")
_PRODUCTS = {
    "f32": _product("f32 f32 f32 f32"),
    "f32_packed": _product("f32 f32 f32 f32", tag_a="pack", tag_b="pack"),
    "f32_reordered": _reordered("f32 f32 f32 f32"),
    "f32_tanh": _reordered("f32 f32 f32 f32", _BIAS, Operation("gelu_tanh")),
    "bf16": _reordered("bf16 bf16 f32 f32"),
    "bf16_half": _reordered("bf16 bf16 bf16 f32"),
    "s4_half": _reordered("bf16 s4 bf16 f32", Operation("woq", (_SCALE,))),
    "s4": _reordered("bf16 s4 f32 f32", Operation("woq", (_SCALE,))),
    "u4": _reordered("bf16 u4 f32 f32", Operation("woq", (_SCALE, _ZERO))),
    "u8s8": _reordered("u8 s8 s32 s32"),
    "u8s8_f32": _reordered("u8 s8 f32 s32"),
    "u8s8_tanh": _reordered("u8 s8 f32 s32", _BIAS, Operation("gelu_tanh")),
    "u8s8_erf": _reordered("u8 s8 f32 s32", _BIAS, Operation("gelu_erf")),
}


class Product(GemmCase):
    """A size is m x n x k, then the name of a product, such as `64x64x64_f32`. The peers have only that."""

    specs: dict[str, GemmSpec] = {}

    def setup(self, device: str, dtype: str, size: str) -> None:
        extents, _, product = size.partition("_")
        m, n, k = map(int, extents.split("x"))
        self.spec = _PRODUCTS[product](m, n, k)
        self.specs = {size: self.spec}
        if device.startswith(("cpu/torch", "cpu/aocl")):
            Benchmark.setup(self, device, dtype, size)
            self.launch = _library(self.variant, self.spec)
            return
        if device not in ("cpu/openblas", "opencl/clblast"):
            super().setup(device, dtype, size)
            return
        Benchmark.setup(self, device, dtype, size)
        a, b = (self.input(name, matrix_draw(self.spec, at)) for at, name in enumerate("ab"))
        matrices = a.reshape(m, k), b.reshape(k, n), self.output("c", m * n).reshape(m, n)
        self.launch = partial(np.matmul, *matrices) if self.variant == "openblas" else _clblast(*matrices)

    def before_forward(self) -> None:
        if hasattr(self.launch, "reorder"):
            super().before_forward()


def _library(variant: str, spec: GemmSpec) -> Any:
    rng = np.random.default_rng(0)
    a, stored = (matrix_draw(spec, at)(rng) for at in (0, 1))
    a, b = a.reshape(spec.m, spec.k), matrices_of(stored, spec.storages[1], 1, spec.b_type)[0]
    scale = rng.uniform(1, 15, spec.n).astype(np.float32) if spec.operations else None
    if variant == "aocl":
        call = gemm_libraries.aocl(spec, a, stored, scale)
    else:
        call = gemm_libraries.pytorch(variant.removeprefix("torch-"), spec, a, b, scale)
    result, expected = (
        call(),
        a[-2:].astype(np.float32) @ b.astype(np.float32) * (1 if scale is None else scale),
    )
    result = (result if variant == "aocl" else result.float().numpy()).reshape(spec.m, spec.n)[-2:]
    if variant == "aocl" and not result.any():  # it only prints its refusal, and leaves C alone
        raise NotImplementedError("AOCL-DLP needs AVX-512 for this product")
    if not np.abs(result.astype(np.float32) - expected).max() <= 0.01 * np.abs(expected).max():
        raise RuntimeError(f"{variant} gives another product")
    return call


def _clblast(a: Any, b: Any, c: Any) -> Callable[[], None]:
    sgemm = ctypes.CDLL(ctypes.util.find_library("clblast")).CLBlastSgemm
    first, second, third = (
        (ctypes.c_void_p(each.data.int_ptr), ctypes.c_size_t(0), ctypes.c_size_t(each.shape[1]))
        for each in (a, b, c)
    )
    layout = (_ROW_MAJOR, _NO_TRANSPOSE, _NO_TRANSPOSE, *map(ctypes.c_size_t, (*c.shape, a.shape[1])))
    scaled = (ctypes.c_float(1), *first, *second, ctypes.c_float(0), *third)
    queue = ctypes.c_void_p(a.queue.int_ptr)

    def launch() -> None:
        if status := sgemm(*layout, *scaled, ctypes.byref(queue), None):
            raise RuntimeError(f"CLBlastSgemm returned {status}")

    return launch
