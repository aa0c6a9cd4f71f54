"""What the applications' timing classes share: their variants and presets."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch import Benchmark

from ..common import DTYPES

Values = NDArray[Any]
Arrays = dict[str, Values]

PYTHON = "cpu/python"
BASIC = [PYTHON, "cpu/numpy", "cpu/numba", "cuda/cupy", "sycl/dpnp"]
FROM_C = ["opencl/kernel", "cuda/kernel", "sycl/native"]
DPEX = ["sycl/dpex-array", "sycl/dpex-prange", "sycl/dpex-kernel"]
EVERY = [*BASIC, "cpu/numba-array", *FROM_C, "cuda/numba", *DPEX]

_LARGE_TIMEOUT = 3600.0  # on two cores, a reference alone can take minutes


def _product_of(size: str) -> int:
    return math.prod(map(int, size.split("x")))


class _Application(Benchmark):
    """A subclass gives its `variants`, and its `sizes` in the presets tiny, S, styles, M and L."""

    variants: Sequence[str]
    sizes: dict[str, str]
    version = "1"
    shares_references = True
    shares_process = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        compiled = [variant for variant in cls.variants if variant != PYTHON]
        cls.params = (list(cls.variants), DTYPES, list(dict.fromkeys(cls.sizes.values())))
        presets = {name: {"size": [size], "device": compiled} for name, size in cls.sizes.items()}
        tiny = {"size": [cls.sizes["tiny"]]}
        cls.presets = presets | {"tiny": tiny, "default": presets["S"], "large": presets["M"]}

    @classmethod
    def timeout_of(cls, size: str) -> float | None:
        return _LARGE_TIMEOUT if size in (cls.sizes["M"], cls.sizes["L"]) else None

    def setup(self, device: str, dtype: str, size: str) -> None:
        if device == PYTHON and _product_of(size) > 2 * _product_of(self.sizes["tiny"]):  # room for probes
            raise NotImplementedError("cpu/python runs only in the preset tiny")
        super().setup(device, dtype, size)
        self.n = self.shape[0]
        self.integer_dtype = np.dtype(f"i{self.dtype.itemsize}")
        self.epsilon = float(np.finfo(self.dtype).eps)

    def prepare(self, workload: str, *arguments: object) -> None:
        module = self.require(f"kernelzoo.applications.{workload}")
        self.launch = module.prepare(self.variant, self.device, *arguments)
