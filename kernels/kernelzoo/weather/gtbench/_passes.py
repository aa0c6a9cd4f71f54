"""A time step as a sequence of passes over the domain. Every variant runs the same sequence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntFlag
from typing import Any, NamedTuple

import numpy as np

from kernelzoo.device import Array, Launch

HALO = 3  # cells that a horizontal operator reaches


class Operator(IntFlag):
    HDIFF = 1
    HADV = 2
    VADV = 4
    VDIFF = 8


ADVECTION = Operator.HADV | Operator.VADV
CASES = {
    "hdiff": Operator.HDIFF,
    "vdiff": Operator.VDIFF,
    "diff": Operator.HDIFF | Operator.VDIFF,
    "hadv": Operator.HADV,
    "vadv": Operator.VADV,
    "rkadv": ADVECTION,
    "advdiff": Operator.HDIFF | ADVECTION | Operator.VDIFF,
}


class Weights(NamedTuple):
    """The step length, the spacing and the diffusivity, folded into the factors that the stencils use."""

    x: Any  # of the difference of two fluxes, or of u times the upwind stencil
    y: Any
    z: Any  # of w, in a column's system
    mixing: Any  # of both neighbours, in vertical diffusion's system


@dataclass(frozen=True)
class Pass:
    """Writes `base` plus the explicit and advective increments of `source`, then diffuses that vertically.

    `target` may be `base`, and is never `source`. Without advection, `base` is `source`.
    """

    operators: Operator
    source: Array
    base: Array
    target: Array
    weights: Weights


# Turns a pass into the kernels that make it.
Bind = Callable[[Pass], Sequence[Launch]]


@dataclass(frozen=True)
class Solve:
    """A launch that takes several time steps. To act between them, call each of `steps` in order."""

    steps: Sequence[Launch]

    def __call__(self) -> None:
        for step in self.steps:
            step()


@dataclass(frozen=True)
class Scheme:
    operators: Operator
    spacing: tuple[float, ...]
    dt: float
    diffusivity: float
    arithmetic: np.dtype[Any]

    def schedule(
        self,
        bind: Bind,
        steps: int,
        q: Array,
        base: Array,
        out: Array,
        allocate: Callable[[], Array],
        spare: Array = None,
    ) -> Solve:
        """The steps' results alternate between two fields, so at most three different steps are bound.

        `spare` is for the second Runge-Kutta stage. The full step is done with `q` by then.
        """
        has_stages = ADVECTION in self.operators
        other = allocate() if steps > 1 or (has_stages and self.operators != ADVECTION) else None
        if has_stages and spare is None:
            spare = allocate()

        def step(source: Array, base: Array, target: Array, free: Array) -> Launch:
            passes = self._passes(source, base, target, free, spare)
            return Solve([kernel for each in passes for kernel in bind(each)])

        odd, even = (out, other) if steps % 2 else (other, out)
        first = step(q, base, odd, even)
        cycle = [step(odd, odd, even, odd), step(even, even, odd, even)] if steps > 1 else []
        return Solve([first, *(cycle[number % 2] for number in range(steps - 1))])

    def _passes(self, q: Array, base: Array, target: Array, free: Array, spare: Array) -> list[Pass]:
        """`free` may be `q` itself, and then must not be written until `q` is done with."""
        if ADVECTION not in self.operators:
            return [self._pass(self.operators, q, base, target)]
        if self.operators == ADVECTION:  # every stage starts from q
            return self._stages(q, target, spare, target)
        return [self._pass(Operator.HDIFF, q, q, target), *self._stages(target, free, spare, target)]

    def _stages(self, q: Array, first: Array, second: Array, result: Array) -> list[Pass]:
        return [
            self._pass(ADVECTION, q, q, first, 1 / 3),
            self._pass(ADVECTION, first, q, second, 1 / 2),
            self._pass(self.operators & ~Operator.HDIFF, second, q, result),
        ]

    def _pass(self, operators: Operator, source: Array, base: Array, target: Array, part: float = 1) -> Pass:
        dx, dy, dz = self.spacing
        length, spreading = part * self.dt, self.diffusivity * self.dt
        if Operator.HDIFF in operators:
            x, y = spreading / dx**2, spreading / dy**2
        else:
            x, y = length / (60 * dx), length / (60 * dy)
        weights = map(self.arithmetic.type, (x, y, length / (4 * dz), spreading / (2 * dz**2)))
        return Pass(operators, source, base, target, Weights(*weights))
