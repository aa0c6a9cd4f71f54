"""The shapes and layouts of the general product. tests/kernels/gemm has its types and operations."""

import numpy as np

from kernelzoo.linalg import gemm_ex
from tests.kernels.families import USUAL_VARIANTS, Problem, Workload


def problem(random, size, dtype):
    """Beside m, n and k, a size may say `batch`, `col`, `tA`, `tB`, `pack` and, for float32, `s8`."""
    m, n, k, *words = size
    batch, by_columns = 2 if "batch" in words else 1, "col" in words
    a, b = (random.uniform(-0.5, 1, (batch, *shape)).astype(dtype) for shape in ((m, k), (k, n)))
    if "s8" in words and dtype == "float32":
        a, b = ((120 * each).astype(np.int8) for each in (a, b))

    def stored(matrices, transposed=False):
        return (matrices.swapaxes(1, 2) if by_columns != transposed else matrices).flatten()

    tag = "pack" if "pack" in words else "none"
    layout = {"column_major": by_columns, "trans_a": "tA" in words, "trans_b": "tB" in words}
    product = gemm_ex.Product(m, n, k, batch=batch, alpha=-2, tag_a=tag, tag_b=tag, **layout)
    inputs = {"a": stored(a, "tA" in words), "b": stored(b, "tB" in words)}
    return Problem(inputs, {"c": stored(-2 * a.astype(float) @ b)}, {"product": product}, 2 * k**0.5)


def builds(is_gpu, dtype):
    yield (13, 35, 9, "batch", "tA", "pack"), {}
    if dtype == "float32":
        yield (5, 3, 35, "batch", "col", "tB", "s8"), {}


SIZES = (
    (1, 1, 1),
    (2, 70, 3),
    (67, 1, 5, "tA"),
    (7, 17, 257),
    (132, 260, 36, "batch", "col", "tB", "pack"),
    (201, 155, 515, "tA", "s8"),
)
WORKLOADS = {"gemm_ex": Workload(gemm_ex, problem, USUAL_VARIANTS, SIZES, builds)}
