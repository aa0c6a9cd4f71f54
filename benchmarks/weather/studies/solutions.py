"""GTBench's seven cases, each with its exact solution."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy import cos, exp, sin
from numpy.typing import NDArray

Size = tuple[int, int, int]  # nx, ny, nz
Values = NDArray[Any]

DIFFUSIVITY = 0.05
_ROOT_TWO = math.sqrt(2)


@dataclass(frozen=True)
class Solution:
    q: Callable[[Values, Values, Values, float], Values]  # of x, y, z and t
    velocity: Callable[[Values, Values, Values], tuple[Any, Any, Any]] = lambda x, y, z: (0, 0, 0)
    box: tuple[float, float, float] = (4 * math.pi,) * 3


def _vortices(x: Values, y: Values, z: Values) -> tuple[Values, Values, Values]:
    across = (y - z) / _ROOT_TWO
    v = 0.1 * cos(x) * sin(across) / _ROOT_TWO
    return -0.1 * sin(x) * cos(across), v, -v


SOLUTIONS = {
    "hdiff": Solution(lambda x, y, z, t: sin(x) * cos(y) * exp(-2 * DIFFUSIVITY * t)),
    "vdiff": Solution(lambda x, y, z, t: cos(z) * exp(-DIFFUSIVITY * t)),
    "diff": Solution(lambda x, y, z, t: sin(x) * cos(y) * cos(z) * exp(-3 * DIFFUSIVITY * t)),
    "hadv": Solution(
        lambda x, y, z, t: sin(x - 0.2 * t) * cos(y + 0.3 * t) * cos(z), lambda x, y, z: (0.2, -0.3, 0)
    ),
    "vadv": Solution(lambda x, y, z, t: sin(x) * cos(y) * cos(z - 0.6 * t), lambda x, y, z: (0, 0, 0.6)),
    "rkadv": Solution(
        lambda x, y, z, t: sin(x - 0.1 * t) * cos(y + 0.2 * t) * cos(z - 0.3 * t),
        lambda x, y, z: (0.1, -0.2, 0.3),
    ),
    "advdiff": Solution(
        lambda x, y, z, t: -sin(x) * sin((y - z) / _ROOT_TWO) * exp(-2 * DIFFUSIVITY * t),
        _vortices,
        (2 * math.pi, 2 * _ROOT_TWO * math.pi, 2 * _ROOT_TWO * math.pi),
    ),
}


@dataclass(frozen=True)
class Grid:
    """A solution sampled on a grid, or on the cells of it that `i` and `j` give."""

    solution: Solution
    size: Size
    i: Values | None = None
    j: Values | None = None

    @classmethod
    def of_benchmark(cls, size: Size) -> "Grid":
        """The box holds several periods along x and y, which keeps the cells about equally sized."""
        (nx, ny, nz), solution = size, SOLUTIONS["advdiff"]
        x, y, z = solution.box
        return cls(replace(solution, box=(x * math.ceil(nx / nz), y * math.ceil(ny / nz), z)), size)

    @property
    def spacing(self) -> tuple[float, ...]:
        return tuple(length / cells for length, cells in zip(self.solution.box, self.size, strict=True))

    def initial_fields(self, dtype: str) -> dict[str, Values]:
        centres, faces = (
            self._points(np.arange(self.size[2])),
            self._points(np.arange(self.size[2] + 1) - 0.5),
        )
        u, v = (_filled(component, centres, dtype) for component in self.solution.velocity(*centres)[:2])
        w = _filled(self.solution.velocity(*faces)[2], faces, dtype)
        return {"q": _filled(self.solution.q(*centres, 0), centres, dtype), "u": u, "v": v, "w": w}

    def error(self, q: Values, time: float) -> float:
        return float(np.abs(q - self.solution.q(*self._points(np.arange(self.size[2])), time)).max())

    def _points(self, levels: Values) -> tuple[Values, Values, Values]:
        (nx, ny, _), (dx, dy, dz) = self.size, self.spacing
        i, j = (
            np.arange(cells) if indices is None else indices
            for cells, indices in ((nx, self.i), (ny, self.j))
        )
        y, z, x = np.ix_(j * dy, levels * dz, i * dx)
        return x, y, z


def written(size: Size) -> str:
    return "x".join(map(str, size))


def _filled(values: Any, points: tuple[Values, ...], dtype: str) -> Values:
    return np.full(np.broadcast_shapes(*(axis.shape for axis in points)), values, dtype)
