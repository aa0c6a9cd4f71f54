"""What a caller asks to have solved, and the refusals."""

import math
from dataclasses import dataclass
from numbers import Integral

from kernelzoo import _arguments
from kernelzoo.device import Array
from kernelzoo.weather.gtbench._passes import ADVECTION, CASES, HALO, Operator


def check_size(nx: int, ny: int, nz: int) -> None:
    if min(nx, ny, nz) < HALO:
        raise ValueError(f"the domain is {nx}x{ny}x{nz}; it needs at least {HALO} cells a side")


@dataclass(frozen=True)
class Problem:
    q: Array
    out: Array
    u: Array
    v: Array
    w: Array
    base: Array
    spacing: tuple[float, ...]
    dt: float
    diffusivity: float | None
    case: str
    steps: int

    @property
    def velocity(self) -> dict[str, Array]:
        """The components that the case reads."""
        needed = {"u": Operator.HADV, "v": Operator.HADV, "w": Operator.VADV}
        return {name: getattr(self, name) for name in needed if needed[name] in CASES[self.case]}

    def check(self) -> None:
        if self.case not in CASES:
            raise ValueError(f"unknown case {self.case!r}; choose from: {', '.join(CASES)}")
        self._check_numbers()
        self._check_arrays()

    def _check_numbers(self) -> None:
        if len(self.spacing) != 3 or not all(0 < length < math.inf for length in self.spacing):
            raise ValueError(f"spacing is {self.spacing}; expected three positive lengths, (dx, dy, dz)")
        if not 0 < self.dt < math.inf:
            raise ValueError(f"dt is {self.dt}; expected a positive number")
        if self.diffusivity is None and CASES[self.case] & ~ADVECTION:
            raise ValueError(f"diffusivity is missing; the case {self.case} needs it")
        if not 0 <= (self.diffusivity or 0) < math.inf:
            raise ValueError(f"diffusivity is {self.diffusivity}; expected zero or a positive number")
        if not isinstance(self.steps, Integral) or self.steps < 1:
            raise ValueError(f"steps is {self.steps}; expected a whole number of 1 or more")

    def _check_arrays(self) -> None:
        _arguments.check_leading("q", self.q, dimensions=3)
        ny, nz, nx = self.q.shape
        check_size(nx, ny, nz)
        arrays = {"out": self.out, **self.velocity}
        if self.base is not None:
            if self.case not in ("hadv", "vadv") or self.steps > 1:
                raise ValueError("base is for a single step of hadv or vadv")
            arrays["base"] = self.base
        for name, array in arrays.items():
            if array is None:
                raise ValueError(f"{name} is missing; the case {self.case} needs it")
            _arguments.check_matching((ny, nz + (name == "w"), nx), self.q.dtype, **{name: array})
        _arguments.check_outputs({"out": arrays.pop("out")}, {"q": self.q, **arrays})
