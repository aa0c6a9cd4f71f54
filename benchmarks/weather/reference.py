"""GTBench's formulas, written for reading. It shares neither code nor algorithm with the kernels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Field = NDArray[np.float64]
Y, Z, X = range(3)

_FLUX = {1: 49 / 36, 0: -49 / 36, 2: -5 / 36, -1: 5 / 36, 3: 1 / 90, -2: -1 / 90}
_UPWIND = {-3: -2 / 60, -2: 15 / 60, -1: -1.0, 0: 20 / 60, 1: 30 / 60, 2: -3 / 60}


@dataclass(frozen=True)
class Reference:
    """Each case's name is a method that takes one step."""

    spacing: tuple[float, ...]
    dt: float
    diffusivity: float
    velocity: dict[str, Field]

    def hdiff(self, q: Field) -> Field:
        result = q.copy()
        for axis, length in zip((X, Y), self.spacing, strict=False):
            flux = _stencil(q, _FLUX, axis) / length
            flux[flux * np.sign(_at(q, 1, axis) - q) < 0] = 0
            result += self.diffusivity * self.dt * (flux - _at(flux, -1, axis)) / length
        return result

    def vdiff(self, q: Field) -> Field:
        e = np.full_like(q, self.diffusivity / (2 * self.spacing[2] ** 2))
        right = q / self.dt + e * _stencil(q, {-1: 1, 0: -2, 1: 1}, Z)
        return _solve_cyclic(-e, 1 / self.dt + 2 * e, -e, right)

    def diff(self, q: Field) -> Field:
        return self.vdiff(self.hdiff(q))

    def hadv(self, q: Field) -> Field:
        return q + self._horizontal_increment(q, self.dt)

    def vadv(self, q: Field) -> Field:
        return q + self._vertical_increment(q, self.dt)

    def rkadv(self, q: Field) -> Field:
        stage = q
        for length in (self.dt / 3, self.dt / 2, self.dt):
            stage = q + self._horizontal_increment(stage, length) + self._vertical_increment(stage, length)
        return stage

    def advdiff(self, q: Field) -> Field:
        return self.vdiff(self.rkadv(self.hdiff(q)))

    def solve(self, case: str, q: Field, steps: int) -> Field:
        for _ in range(steps):
            q = getattr(self, case)(q)
        return q

    def _horizontal_increment(self, p: Field, length: float) -> Field:
        mirrored = {-shift: -weight for shift, weight in _UPWIND.items()}
        increment = np.zeros_like(p)
        for name, axis, cell in zip("uv", (X, Y), self.spacing, strict=False):
            speed = self.velocity[name]
            slope = np.where(speed > 0, _stencil(p, _UPWIND, axis), _stencil(p, mirrored, axis)) / cell
            increment -= length * speed * slope
        return increment

    def _vertical_increment(self, p: Field, length: float) -> Field:
        w = self.velocity["w"] / (4 * self.spacing[2])
        a, c = -w[:, :-1], w[:, 1:]
        right = p / length + a * (p - _at(p, -1, Z)) - c * (_at(p, 1, Z) - p)
        return _solve_cyclic(a, 1 / length - a - c, c, right) - p


def _at(field: Field, shift: int, axis: int) -> Field:
    return np.roll(field, -shift, axis)


def _stencil(field: Field, weights: dict[int, float], axis: int) -> Field:
    return np.asarray(sum(weight * _at(field, shift, axis) for shift, weight in weights.items()))


def _solve_cyclic(a: Field, b: Field, c: Field, d: Field) -> Field:
    """Sets the last unknown aside, and solves the rest by Thomas's algorithm for two right-hand sides."""
    a, b, c, d = (np.array(each.swapaxes(0, Z), order="C") for each in (a, b, c, d))
    n = len(d) - 1
    sides = np.stack([d[:n], np.zeros_like(d[:n])], axis=1)
    sides[0, 1], sides[-1, 1] = -a[0], -c[n - 1]
    for k in range(1, n):
        factor = a[k] / b[k - 1]
        b[k] -= factor * c[k - 1]
        sides[k] -= factor * sides[k - 1]
    sides[-1] /= b[n - 1]
    for k in range(n - 2, -1, -1):
        sides[k] = (sides[k] - c[k] * sides[k + 1]) / b[k]
    y, z = sides[:, 0], sides[:, 1]
    last = (d[n] - c[n] * y[0] - a[n] * y[-1]) / (b[n] + c[n] * z[0] + a[n] * z[-1])
    return np.concatenate([y + z * last, last[None]]).swapaxes(0, Z)
