"""GTBench's advection-diffusion solver, in a box that is periodic in all three directions."""

from collections.abc import Sequence

import numpy as np

from kernelzoo.device import Array, Device
from kernelzoo.weather.gtbench._passes import Solve
from kernelzoo.weather.gtbench._problem import Problem
from kernelzoo.weather.gtbench._solver import assemble
from kernelzoo.weather.gtbench._subdomain import Subdomain

__all__ = ["Solve", "Subdomain", "prepare"]


def prepare(
    variant: str,
    device: Device,
    q: Array,
    out: Array,
    u: Array = None,
    v: Array = None,
    w: Array = None,
    *,
    spacing: Sequence[float],
    dt: float,
    diffusivity: float | None = None,
    case: str = "advdiff",
    steps: int = 1,
    base: Array = None,
    gt4py_backend: str | None = None,
    subdomain: Subdomain | None = None,
) -> Solve:
    """Return a launch that advances `q` by so many steps of a case, into `out`, which overlaps no input.

    Fields are indexed `[y, z, x]` and have no halos. `w` lies half a level lower and has one level more.
    `spacing` is `(dx, dy, dz)`. kernels/kernelzoo/weather/README.md describes the rest.
    """
    problem = Problem(q, out, u, v, w, base, tuple(np.ravel(spacing).tolist()), dt, diffusivity, case, steps)
    return assemble(variant, device, problem, gt4py_backend=gt4py_backend, subdomain=subdomain)
