"""The product of two small square matrices, by `tl.dot`."""

from typing import Any

import torch
import triton
import triton.language as tl


@triton.jit
def _product(a, b, y, size: tl.constexpr, precision: tl.constexpr):
    places = tl.arange(0, size)[:, None] * size + tl.arange(0, size)[None, :]
    tl.store(y + places, tl.dot(tl.load(a + places), tl.load(b + places), input_precision=precision))


def product(a: Any, b: Any, precision: str | None) -> Any:
    y = torch.empty_like(a)
    _product[(1,)](a, b, y, len(a), precision)
    return y
