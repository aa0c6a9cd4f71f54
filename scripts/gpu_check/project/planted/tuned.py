"""Triton's kernels that double a matrix, each with a habit of autotuned kernels."""

from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

_BLOCKS = 64, 128


@triton.autotune([triton.Config({"block": each}) for each in _BLOCKS], key=["size"], cache_results=True)
@triton.jit
def keeps_its_choice(x, y, size, block: tl.constexpr):
    places = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(y + places, 2 * tl.load(x + places))


def _set_block_shape(arguments: dict[str, Any]) -> None:
    arguments["x"].block_shape = [1, arguments["block"]]


@triton.autotune(
    [triton.Config({"block": each}, pre_hook=_set_block_shape) for each in _BLOCKS], key=["size"]
)
@triton.jit
def needs_its_hook(x, y, size, block: tl.constexpr):
    start = tl.program_id(0) * block
    tl.store(y + start + tl.arange(0, block), 2 * tl.reshape(x.load([0, start]), (block,)))


@triton.autotune([triton.Config({"block": each}) for each in _BLOCKS], key=["size"])
@triton.jit
def partly_assembles(x, y, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    values = tl.load(x + at)
    if block == 64:
        values = tl.inline_asm_elementwise("no.such.f32 $0, $1;", "=r,r", [values], tl.float32, True, 1)
    tl.store(y + at, 2 * values)


def doubled(kernel: Any, x: Any) -> Any:
    y, size = torch.empty_like(x), x.numel()
    source = TensorDescriptor(x, [1, size], [size, 1], [1, 4]) if kernel is needs_its_hook else x
    kernel[lambda chosen: (size // chosen["block"],)](source, y, size)
    return y
