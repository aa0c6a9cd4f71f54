"""Recognising the error of TF32, in which GPUs multiply float32 with 10 bits of mantissa in place of 23."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.cases import FRAMEWORKS
from kernelwatch.worker.arrays.dtypes import in_double

# The median relative error. A product of rounded inputs is off by 3e-4, and of truncated ones by 8e-4. That
# falls to 4e-6 in a sum of 4096 positive terms. float32 itself gives under 1e-6, and bfloat16 2.3e-3.
_LEAST_TYPICAL_ERROR = 3e-6
_FLOAT32_SCATTER = 5e-7  # the most noise that float32 leaves around a wrong factor or offset
_FEWEST_ELEMENTS, _MOST_ELEMENTS = 4, 2**16


class Hint(NamedTuple):
    """A hint about TF32 to append to a wrong result's message, and the largest errors that get it."""

    text: str
    typical_error: float = 2e-3
    largest_error: float = 1e-2  # the worst element's, relative to the largest value
    needs_noise: bool = False  # whether to omit the hint if the error is a smooth function of the value

    def text_for(self, actual: NDArray[Any], expected: NDArray[Any], error: float) -> str:
        """The hint if most elements have a small, noisy error, as TF32 leaves, and otherwise ""."""
        if actual.dtype.name not in ("float32", "complex64") or error > self.largest_error:
            return ""
        counted = np.flatnonzero(np.isfinite(expected) & (expected != 0))  # a mask or a ReLU leaves zeros
        if counted.size < _FEWEST_ELEMENTS:
            return ""
        if counted.size > _MOST_ELEMENTS:
            counted = np.random.default_rng(0).choice(counted, _MOST_ELEMENTS, replace=False)
        true = in_double(expected.flat[counted])
        differences = in_double(actual.flat[counted]) - true

        def typical(errors: NDArray[Any]) -> float:
            return float(np.median(np.abs(errors)) / np.median(np.abs(true)))

        with np.errstate(all="ignore"):
            by_a_factor, by_an_offset = np.median(differences / true) * true, np.median(differences)
            scatter = min(typical(differences - by_a_factor), typical(differences - by_an_offset))
            # A mistake in a formula is nearly the same in the elements that are nearest in value.
            if self.needs_noise and typical(np.diff(differences[np.argsort(true)])) < scatter / 10:
                return ""
            fits = _LEAST_TYPICAL_ERROR <= typical(differences) <= self.typical_error
        return self.text if fits and scatter > _FLOAT32_SCATTER else ""


USUAL = Hint(
    ". One possible cause is TF32 in a matrix product or convolution. To turn it off: "
    'in Triton, input_precision="ieee" in tl.dot, or TRITON_F32_DEFAULT=ieee; '
    "in PyTorch, torch.backends.cudnn.allow_tf32=False and torch.backends.cuda.matmul.allow_tf32=False; "
    'in JAX, jax_default_matmul_precision="highest"; in CuPy, CUPY_TF32=0'
)
# On a GPU TF32 is a default, and the errors of a chain of products add up, and grow in a softmax.
ON_A_GPU = USUAL._replace(typical_error=2e-2, largest_error=5e-2)
# NumPy has no TF32, but NumPy code may emulate a GPU kernel's rounding.
IMITATED = Hint(
    ". This may be TF32's rounding, if the code imitates a GPU's allow_tf32 or input_precision",
    needs_noise=True,
)


def hint_for(device: str, arrays: str | None) -> Hint | None:
    """The hint for a case on `<kind>/<variant>`, or None if its code cannot use TF32."""
    kind, _, variant = device.partition("/")
    family = variant.partition("-")[0]
    if kind == "cuda":
        return ON_A_GPU if arrays or family not in ("numba", "gt4py") else None
    if arrays or family in (*FRAMEWORKS, "triton"):
        return USUAL
    return IMITATED if family == "numpy" else None
