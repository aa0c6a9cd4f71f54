"""The causes that were held back until the profilers were built."""

from scripts.planted_causes.projects import Planted

_CLAMP = """void run(const float *restrict x, float *restrict y, int n) {
    for (int i = 0; i < n; i++) {
        y[i] = x[i] * x[i] + 3 * x[i];
    }
}
"""
_THREADED = """#include <math.h>

void run(const float *restrict x, float *restrict y, int n) {
#pragma omp parallel for
    for (int i = 0; i < n; i++) y[i] = expf(x[i]);
}
"""
_WITH_A_HELPER = """static __attribute__((noinline)) float largest(const float *x, int n) {
    float found = 0;
    for (int i = 0; i < n; i++) found = x[i] > found ? x[i] : found;
    return found;
}

void run(const float *restrict x, float *restrict y, int n) {
    float scale = 1 / largest(x, n);
    for (int i = 0; i < n; i++) y[i] = __builtin_sinf(x[i]) * scale;
}
"""
_STENCIL = """import numba


@numba.njit
def run(x, y):
    for row in range(x.shape[0]):
        for column in range(x.shape[1]):
            y[row, column] = x[row, column] * x[row, column]
"""
_FADING = """import numba
import numpy as np

FLOOR = np.float32(1e-20)


@numba.njit
def run(x, y):
    trace = np.float32(0)
    for i in range(len(x)):
        trace = trace * np.float32(0.5) + x[i] * FLOOR
        y[i] = x[i] + trace
"""
_BLOCKS = """import numba


@numba.njit
def run(x, y):
    for i in range(len(x)):
        y[i] = 3 * x[i]
"""
_WEIGHTED = """import numpy as np

WEIGHT = np.float32(0.75)


def run(x, y):
    y[:] = (x * WEIGHT + 1) * x - x
"""
_ROOTS = """import torch


def run(x, y):
    y.copy_((x * x + 1).sqrt() * x)
"""
_TILE = """__kernel void run(__global const float *x, __global float *y) {
    size_t i = get_global_id(0);
    y[i] = x[i] + 1;
}
"""
_SAXPY = """template <int STEPS> __global__ void decay(const float *x, float *y) {
    float value = x[threadIdx.x];
    for (int step = 0; step < STEPS; step++) value = value * 0.9f + x[step];
    y[threadIdx.x] = value;
}
template __global__ void decay<4>(const float *, float *);
"""

PLANTED = {
    "c gains an early exit": Planted(
        "c",
        _CLAMP,
        ("i++) {\n", "i++) {\n        if (x[i] < 0) break;\n"),
        "x * x + 3 * x",
        "30000",
        "vectors: `run` lost",
    ),
    "c loses its pragma": Planted(
        "c",
        _THREADED,
        ("#pragma omp parallel for\n", ""),
        "np.exp(x)",
        "600000",
        "cores: .*parallel",
        "threads",
    ),
    "c helper repeats itself": Planted(
        "c",
        _WITH_A_HELPER,
        (
            "for (int i = 0; i < n; i++) found =",
            "for (int pass = 0; pass < 12; pass++) for (int i = 0; i < n; i++) found =",
        ),
        "np.sin(x) / x.max()",
        "100000",
        "profile: .*`largest`",
    ),
    "numba loops are swapped": Planted(
        "numba",
        _STENCIL,
        (
            "row in range(x.shape[0]):\n        for column in range(x.shape[1])",
            "column in range(x.shape[1]):\n        for row in range(x.shape[0])",
        ),
        "x * x",
        "700x700",
        "loop_order: ",
        "vectors",
    ),
    "numba meets denormals": Planted(
        "numba", _FADING, ("1e-20", "1e-41"), "x", "200000", "subnormals: .*now meets"
    ),
    "numba drops its tail": Planted(
        "numba",
        _BLOCKS,
        ("range(len(x))", "range(len(x) // 16 * 16)"),
        "3 * x",
        "1003",
        r"mistakes: 11 of the 1003 .*tail after the last multiple of 16",
    ),
    "numpy weight is a float64": Planted(
        "numpy",
        _WEIGHTED,
        ("np.float32(", "np.float64("),
        "(0.75 * x + 1) * x - x",
        "60000",
        "precision: .*float64",
    ),
    "torch widens": Planted(
        "torch",
        _ROOTS,
        ("    y.copy_", "    x = x.double()\n    y.copy_"),
        "(x * x + 1) ** 0.5 * x",
        "200000",
        "precision: .*float64",
        "copy",
    ),
    "opencl reads back": Planted(
        "opencl",
        _TILE,
        ("        launch()\n", "        launch()\n        y.get()\n"),
        "x + 1",
        "262144",
        "transfers: .* 0 to 1",
        "waits copy",
    ),
    "cuda file has a double": Planted(
        "cuda file", _SAXPY, ("0.9f", "0.9"), "np.ones_like(x)", "1000", "double_instructions: .*`decay<4>`"
    ),
}
