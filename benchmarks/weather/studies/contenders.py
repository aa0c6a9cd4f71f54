"""The variants as the studies time them. Discovery does not look here, so these classes have no history."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from kernelwatch import BadInputError, Benchmark, Cost
from kernelwatch.devices import Device
from kernelwatch.extending import SteppedBenchmark
from kernelzoo.weather.gtbench._problem import Problem
from kernelzoo.weather.gtbench._solver import Tuning, assemble

from ..build_cache import build_in_kernelwatchs_cache
from .solutions import DIFFUSIVITY, Grid

DT = 0.001
TUNINGS: dict[str, Callable[[Callable[[], None]], Tuning]] = {
    "untuned": lambda sync: Tuning(validates=True, sync=sync, computes_in_float64=True),
    "without argument validation": lambda sync: Tuning(sync=sync, computes_in_float64=True),
    "and without needless syncs": lambda sync: Tuning(computes_in_float64=True),
    "and in strict single precision": lambda sync: Tuning(),
}
_DEVICE_FIELDS = 8
_NEED_A_COMPILER = ("cpu/cxx", "cuda/gt4py")  # and only look for it when they are prepared


class Run:
    """GTBench's problem, a step at a time. The first starts from the initial field, and is not timed."""

    def __init__(self, variant: str, device: Device, grid: Grid, dtype: str, steps: int, **how: Any) -> None:
        build_in_kernelwatchs_cache()
        q, u, v, w = map(device.upload, grid.initial_fields(dtype).values())
        self.out = device.empty(q.shape, q.dtype)
        problem = Problem(q, self.out, u, v, w, None, grid.spacing, DT, DIFFUSIVITY, "advdiff", 1 + steps)
        try:
            self._steps = assemble(variant, device, problem, **how).steps
        except ValueError as refusal:  # such as of a back end that the user named
            raise BadInputError(str(refusal)) from None

    def first_step(self) -> None:
        self._remaining = iter(self._steps)
        self.next_step()

    def next_step(self) -> None:
        next(self._remaining)()


class _Contender(Benchmark):
    def cost(self) -> Cost:
        return Cost(flops=0, bytes=0, scratch=_DEVICE_FIELDS * math.prod(self.shape) * self.dtype.itemsize)


class Presence(_Contender):
    """Does nothing, but skips where its variant cannot run."""

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        if device in _NEED_A_COMPILER:
            Run(self.variant, self.device, Grid.of_benchmark((3, 3, 3)), dtype, 1)

    def time_nothing(self, *_: object) -> None:
        pass


class Variant(_Contender, SteppedBenchmark):
    """A call is a step, and a sample is a run. The field that it ends with goes to the file `result`.

    A device's events would leave out the host's overhead, which is what `tuning` and `sweep` are about.
    """

    param_names = ("device", "dtype", "size", "steps", "tuning", "backend", "result")
    params = ((),) * len(param_names)

    def setup(self, device: str, dtype: str, size: str, *further: Any) -> None:
        super().setup(device, dtype, size)
        self.steps, tuning, backend, _ = further
        nx, ny, nz = self.shape
        how = {"gt4py_backend": backend, "tuning": TUNINGS[tuning](self.device.sync) if tuning else None}
        self.run = Run(self.variant, self.device, Grid.of_benchmark((nx, ny, nz)), dtype, self.steps, **how)

    def start_run(self) -> None:
        self.run.first_step()

    def time_step(self, *_: object) -> None:
        self.run.next_step()

    def teardown(self, device: str, dtype: str, size: str, *further: Any) -> None:
        if hasattr(self, "run"):
            np.save(further[-1], self.device.read(self.run.out))
        super().teardown(device, dtype, size)
