"""The causes with which the profilers were built."""

from scripts.planted_causes.projects import Planted

_BLEND = """import numba


@numba.njit(fastmath=True)
def _blend(x, y):
    total = numba.float32(0)
    for i in range(len(x)):
        total += x[i] * x[i]
    y[:] = total


def run(x, y):
    _blend(x, y)
"""
_SINES = """import numba
import numpy as np


@numba.njit(parallel=True)
def run(x, y):
    for i in numba.prange(len(x)):
        y[i] = np.sin(x[i])
"""
_CUBIC = """void run(const float *restrict x, float *restrict y, int n) {
    for (int i = 0; i < n; i++)
        y[i] = ((0.3f * x[i] + 0.7f) * x[i] + 0.1f) * x[i] + 0.9f;
}
"""
_ROWS = """void run(const float *restrict x, float *restrict y, int rows, int columns) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            y[i * columns + j] = 2 * x[i * columns + j];
}
"""
_DOUBLE = "import numpy as np\n\n\ndef run(x, y):\n    np.multiply(x, 2, out=y)\n"
_SCALED = """import numpy as np


def _scale_of(x):
    return x.max()


def run(x, y):
    np.divide(x, _scale_of(x), out=y)
"""
_DOUBLE_CL = """__kernel void run(__global const float *x, __global float *y) {
    size_t i = get_global_id(0);
    y[i] = 2 * x[i];
}
"""
_WINDOW = """extern "C" __global__ void __launch_bounds__(256) run(const float *x, float *y) {
    float window[96];
    int at = blockIdx.x * blockDim.x + threadIdx.x;
#pragma unroll
    for (int k = 0; k < 96; k++) window[k] = x[at ^ k];
    float sum = 0;
#pragma unroll
    for (int k = 0; k < 96; k++) sum = sum * window[k] + window[95 - k];
    y[at] = sum;
}
"""
_POLYNOMIAL = "((0.3 * x + 0.7) * x + 0.1) * x + 0.9"

PLANTED = {
    "numba loses fastmath": Planted(
        "numba",
        _BLEND,
        ("fastmath=True", ""),
        "np.full_like(x, x @ x)",
        "8000",
        "vectors: `_blend` lost",
        "flags",
    ),
    "numba loses parallel": Planted(
        "numba", _SINES, ("parallel=True", ""), "np.sin(x)", "400000", "cores: .*parallel", "flags threads"
    ),
    "c literal is a double": Planted(
        "c", _CUBIC, ("0.3f", "0.3"), _POLYNOMIAL, "50000", "precision: .*float64"
    ),
    "c loops are swapped": Planted(
        "c",
        _ROWS,
        (
            "(int i = 0; i < rows; i++)\n        for (int j = 0; j < columns; j++)",
            "(int j = 0; j < columns; j++)\n        for (int i = 0; i < rows; i++)",
        ),
        "2 * x",
        "1000x1000",
        "loop_order: ",
        "vectors",
    ),
    "numpy copies": Planted(
        "numpy", _DOUBLE, ("(x, 2,", "(x.copy(), 2,"), "2 * x", "1000000", "copy: .*more"
    ),
    "numpy helper sorts": Planted(
        "numpy",
        _SCALED,
        ("return x.max()", "return np.sort(x)[-1]"),
        "x / x.max()",
        "200000",
        "profile: .*`_scale_of`",
    ),
    "opencl waits": Planted(
        "opencl",
        _DOUBLE_CL,
        ("        launch()\n", "        launch()\n        device.sync()\n"),
        "2 * x",
        "4096",
        "waits: .* 0 to 1",
    ),
    "torch clones": Planted(
        "torch",
        "import torch\n\n\ndef run(x, y):\n    torch.mul(x, 2, out=y)\n",
        ("(x, 2,", "(x.clone(), 2,"),
        "2 * x",
        "1000000",
        "copy: .*more",
    ),
    "cuda spills": Planted(
        "cuda", _WINDOW, ("(256) run", "(256, 8) run"), "x", "4096", "spills: .*rose from 0"
    ),
    "dependency is upgraded": Planted(
        "dependency",
        "from kernelwatch_helper import double\n\n\ndef run(x, y):\n    y[:] = double(x)\n",
        ("==1.0", "==2.0"),
        "2 * x",
        "200000",
        "dependencies: .*`1.0` to `2.0`",
    ),
}
