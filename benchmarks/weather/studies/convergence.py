"""GTBench's convergence tests: the error against the exact solution, as the grid or the step is refined."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from kernelwatch.devices import Device
from kernelwatch.experiments import aligned
from kernelzoo.weather import gtbench

from ..build_cache import build_in_kernelwatchs_cache
from .solutions import DIFFUSIVITY, SOLUTIONS, Grid, Values

_SPATIAL_STEPS = 100
_TEMPORAL_SIZE = (32, 32, 1024)
_FULL_RANGE = {"spatial": (4, 8, 16, 32, 64, 128), "temporal": (2, 4, 8, 16, 32, 64, 128)}
_ORDER_TOLERANCE = {"spatial": 0.01, "temporal": 0.02}  # relative
# Rounding in float32 can outweigh the error of the grid, and so decide an order. Float32 is judged by its
# distance from float64 instead, after a time that changes the field by at least fifty times that distance.
_FLOAT32_DISTANCE, _FLOAT32_SHORTEST = 1e-4, 0.1


@dataclass(frozen=True)
class Refinement:
    case: str
    kind: str
    order: int
    end: float
    n: int  # the finer of the fast mode's two resolutions

    @property
    def name(self) -> str:
        return f"{self.case}, {self.kind}"


REFINEMENTS = (
    Refinement("hdiff", "spatial", 6, 0.001, 32),
    Refinement("hdiff", "temporal", 1, 0.5, 16),
    Refinement("vdiff", "spatial", 2, 5, 64),
    Refinement("vdiff", "temporal", 2, 50, 16),
    Refinement("diff", "spatial", 2, 0.001, 32),
    Refinement("diff", "temporal", 1, 0.5, 8),
    Refinement("hadv", "spatial", 5, 0.0001, 64),
    Refinement("hadv", "temporal", 1, 0.1, 16),
    Refinement("vadv", "spatial", 2, 0.1, 128),
    Refinement("vadv", "temporal", 2, 10, 32),
    Refinement("rkadv", "spatial", 2, 0.01, 64),  # GTBench's 32 gives 1.97, outside its own tolerance
    Refinement("rkadv", "temporal", 1, 1, 8),
    Refinement("advdiff", "spatial", 2, 0.001, 64),
    Refinement("advdiff", "temporal", 1, 1, 64),
)


@dataclass(frozen=True)
class Convergence:
    refinement: Refinement
    errors: dict[int, float]  # in float64, by resolution
    float32_distance: float | None

    @property
    def orders(self) -> list[float]:
        return [math.log2(coarse / fine) for coarse, fine in pairwise(self.errors.values())]

    @property
    def passed(self) -> bool:
        expected, tolerance = self.refinement.order, _ORDER_TOLERANCE[self.refinement.kind]
        is_close = self.float32_distance is None or self.float32_distance <= _FLOAT32_DISTANCE
        return is_close and any(abs(order - expected) <= tolerance * expected for order in self.orders)


def examine(
    refinement: Refinement, variant: str, device: Device, dtype: str, full_range: bool
) -> Convergence:
    build_in_kernelwatchs_cache()
    errors, distance = {}, None
    for n in _FULL_RANGE[refinement.kind] if full_range else (refinement.n // 2, refinement.n):
        grid, q = _solved(replace(refinement, n=n), variant, device, "float64")
        errors[n] = grid.error(q, refinement.end)
    if dtype == "float32":
        longer = replace(refinement, end=max(refinement.end, _FLOAT32_SHORTEST))
        single, double = (_solved(longer, variant, device, each)[1] for each in ("float32", "float64"))
        distance = float(np.abs(single - double).max())
    return Convergence(refinement, errors, distance)


def table(outcomes: Sequence[Convergence]) -> Iterator[str]:
    distance = [] if outcomes[0].float32_distance is None else ["float32 distance"]
    rows = [["case", "refining", "n", "error", "order", "expected", *distance, "verdict"]]
    for outcome in outcomes:
        each, orders = outcome.refinement, ["", *(f"{order:.2f}" for order in outcome.orders)]
        measured = [f"{outcome.float32_distance:.1e}"] if distance else []
        verdict = [str(each.order), *measured, "ok" if outcome.passed else "FAILED"]
        for (n, error), order in zip(outcome.errors.items(), orders, strict=True):
            ending = verdict if n == max(outcome.errors) else [""] * len(verdict)
            rows.append([each.case, each.kind, str(n), f"{error:.5e}", order, *ending])
    return aligned(rows, text_columns=2)


def _solved(refinement: Refinement, variant: str, device: Device, dtype: str) -> tuple[Grid, Values]:
    n = refinement.n
    size, steps = ((n, n, n), _SPATIAL_STEPS) if refinement.kind == "spatial" else (_TEMPORAL_SIZE, n)
    grid = Grid(SOLUTIONS[refinement.case], size)
    q, u, v, w = map(device.upload, grid.initial_fields(dtype).values())
    out = device.empty(q.shape, dtype)
    scheme: dict[str, Any] = {
        "spacing": grid.spacing,
        "dt": refinement.end / steps,
        "diffusivity": DIFFUSIVITY,
    }
    gtbench.prepare(variant, device, q, out, u, v, w, case=refinement.case, steps=steps, **scheme)()
    device.sync()
    return grid, device.read(out)
