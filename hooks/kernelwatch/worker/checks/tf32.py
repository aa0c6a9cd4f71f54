"""Recognising the error of TF32, in which GPUs multiply float32 with 10 bits of mantissa in place of 23."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.worker.arrays.dtypes import in_double

HINT = (
    ". TF32 in a matrix product or convolution would explain this. To turn it off: "
    'in Triton, input_precision="ieee" in tl.dot, or TRITON_F32_DEFAULT=ieee; '
    "in PyTorch, torch.backends.cudnn.allow_tf32=False and torch.backends.cuda.matmul.allow_tf32=False; "
    'in JAX, jax_default_matmul_precision="highest"; in CuPy, CUPY_TF32=0'
)
# Of a typical element. A product of rounded inputs is off by 3e-4, and of truncated ones by 8e-4. That falls
# to 4e-6 in a sum of 4096 positive terms. float32 itself gives under 1e-6, and bfloat16 gives 2.3e-3.
_LEAST_TYPICAL_ERROR, _MOST_TYPICAL_ERROR = 3e-6, 2e-3
_LARGEST_ERROR = 1e-2  # of any element, beside the largest value
_FLOAT32_SCATTER = 5e-7  # of a typical element, around a factor or an offset that is the real mistake
_FEWEST_ELEMENTS, _MOST_ELEMENTS = 4, 2**16


def tf32_hint(actual: NDArray[Any], expected: NDArray[Any], error: float) -> str:
    """To end a wrong result's message with. TF32 leaves a small, uneven error in most elements."""
    if actual.dtype.name not in ("float32", "complex64") or error > _LARGEST_ERROR:
        return ""
    counted = np.flatnonzero(np.isfinite(expected) & (expected != 0))  # a mask or a ReLU leaves exact zeros
    if counted.size < _FEWEST_ELEMENTS:
        return ""
    if counted.size > _MOST_ELEMENTS:
        counted = np.random.default_rng(0).choice(counted, _MOST_ELEMENTS)
    true = in_double(expected.flat[counted])
    differences = in_double(actual.flat[counted]) - true

    def typical(errors: NDArray[Any]) -> float:
        return float(np.median(np.abs(errors)) / np.median(np.abs(true)))

    with np.errstate(all="ignore"):
        by_a_factor, by_an_offset = np.median(differences / true) * true, np.median(differences)
        is_uneven = (
            min(typical(differences - by_a_factor), typical(differences - by_an_offset)) > _FLOAT32_SCATTER
        )
        return (
            HINT if is_uneven and _LEAST_TYPICAL_ERROR <= typical(differences) <= _MOST_TYPICAL_ERROR else ""
        )
