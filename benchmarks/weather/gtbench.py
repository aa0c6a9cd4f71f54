"""GTBench's advection-diffusion solver. Sizes are nx x ny x nz."""

import math
import re
from functools import partial

import numpy as np

from kernelwatch import Benchmark, Cost

from ..common import DEVICES, DTYPES, FINITE_PROBES
from .build_cache import build_in_kernelwatchs_cache
from .reference import Field, Reference

VARIANTS = [*DEVICES, "cpu/gt4py", "cpu/cxx", "cuda/gt4py"]
TINY, USUAL, LARGE = "16x16x8", "128x128x60", "512x512x180"
TIMED_STEPS = 99  # of GTBench's 100; its first is a warm-up
# The values that eight separate kernels read and write for each cell: the usual count, which fusing can beat.
STEP_WORDS = 30


class _Case(Benchmark):
    """A case on white noise, with velocities of both signs that move it up to a fifth of a cell."""

    workload = "gtbench"
    params = ([*DEVICES, "cpu/cxx"], DTYPES, [TINY, USUAL, LARGE])
    presets = {"default": {"dtype": ["float32"], "size": [USUAL]}, "large": {"size": [LARGE]}}
    version = "1"
    tags = ["weather", "stencil"]
    tolerance = 8
    shares_references = True
    shares_process = True
    spacing, dt, diffusivity = (0.3, 0.4, 0.25), 0.05, 0.05
    steps = 1
    period = 128  # wider fields repeat along x and y, so that their reference stays affordable

    case: str
    inputs: tuple[str, ...]
    flops: int  # a cell and step, in the textbook formulas
    words: int  # the values that a step reads and writes for each cell

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        build_in_kernelwatchs_cache()
        gtbench = self.require("kernelzoo.weather.gtbench")
        nx, ny, nz = self.shape
        fields = {name: self.input(name, partial(self.draw, name)) for name in self.inputs}
        self.launch = gtbench.prepare(
            self.variant,
            self.device,
            out=self.output("out", (ny, nz, nx)),
            spacing=self.spacing,
            dt=self.dt,
            diffusivity=self.diffusivity,
            case=self.case,
            steps=self.steps,
            **fields,
        )

    @property
    def tile(self) -> tuple[int, int, int]:
        """The shape of the part that repeats. A side that the period does not divide is taken whole."""
        nx, ny, nz = self.shape
        return ny if ny % self.period else self.period, nz, nx if nx % self.period else self.period

    def draw(self, name: str, rng: np.random.Generator) -> Field:
        values = self.pattern(rng, self.tile)
        return self.repeated(np.concatenate([values, values[:, :1]], axis=1) if name == "w" else values)

    def pattern(self, rng: np.random.Generator, shape: tuple[int, int, int]) -> Field:
        return rng.uniform(-1, 1, shape)

    def repeated(self, values: Field) -> Field:
        nx, ny, _ = self.shape
        return np.tile(values, (ny // values.shape[0], 1, nx // values.shape[2]))

    def reference(self, **inputs: Field) -> dict[str, Field]:
        rows, _, columns = self.tile
        fields = {name: values[:rows, :, :columns] for name, values in inputs.items()}
        if not all(np.array_equal(self.repeated(fields[name]), inputs[name]) for name in inputs):
            fields = inputs  # a probe's values need not repeat
        if "w" in fields and self.dt * np.abs(fields["w"]).max() > self.spacing[2]:
            raise ValueError("the scheme is defined only while a step moves nothing further than one level")
        q = fields.pop("q")
        base = fields.pop("base", None)
        result = Reference(self.spacing, self.dt, self.diffusivity, fields).solve(self.case, q, self.steps)
        return {"out": self.repeated(result if base is None else base + (result - q))}

    def cost(self) -> Cost:
        cells = math.prod(self.shape)
        field = cells * self.dtype.itemsize
        memory = (len(self.inputs) + 5) * field
        return Cost(
            flops=self.steps * self.flops * cells, bytes=self.steps * self.words * field, memory=memory
        )

    def run(self) -> None:
        self.launch()
        self.sync()


class HorizontalDiffusion(_Case):
    case, inputs, flops, words = "hdiff", ("q",), 26, 2

    def time_hdiff(self, device: str, dtype: str, size: str) -> None:
        self.run()


class VerticalDiffusion(_Case):
    case, inputs, flops, words = "vdiff", ("q",), 15, 2

    def time_vdiff(self, device: str, dtype: str, size: str) -> None:
        self.run()


class HorizontalAdvection(_Case):
    case, inputs, flops, words = "hadv", ("q", "base", "u", "v"), 27, 5
    probes = FINITE_PROBES  # an upwind stencil has a zero weight, which may or may not spread a NaN

    def time_hadv(self, device: str, dtype: str, size: str) -> None:
        self.run()


class VerticalAdvection(_Case):
    case, inputs, flops, words = "vadv", ("q", "base", "w"), 28, 4

    def time_vadv(self, device: str, dtype: str, size: str) -> None:
        self.run()


class _FullStep(_Case):
    case, inputs, flops, words = "advdiff", ("q", "u", "v", "w"), 26 + 3 * (27 + 28) + 15, STEP_WORDS
    tolerance = 16
    probes = FINITE_PROBES  # as for horizontal advection
    timeout = 900  # GT4Py compiles C++ for minutes, which also keeps it out of the default preset


class Step(_FullStep):
    params = (VARIANTS, DTYPES, [TINY, USUAL, "512x512x60", LARGE])
    presets = {"default": {"device": [*DEVICES, "cpu/cxx"], "size": [USUAL]}, "large": {"size": [LARGE]}}

    def time_step(self, device: str, dtype: str, size: str) -> None:
        self.run()


class Solve(_FullStep):
    """GTBench's timed steps, on waves that the flow moves by about half a cell. The gate times Step."""

    params = (VARIANTS, DTYPES, [f"{TINY}_3steps", USUAL, LARGE])
    _quick = ["cpu/numba", "cuda/kernel"]
    presets = {
        "default": {"device": _quick, "dtype": ["float32"], "size": [USUAL]},
        "large": {"device": [*_quick, "opencl/kernel", "cuda/cupy"], "size": [LARGE]},
    }
    tags = [*_Case.tags, "ungated"]
    tolerance = 128  # rounding adds up over the steps, and now and then flips the limiter of a flux
    spacing, dt = (0.2, 0.25, 0.15), 0.001
    period = 32

    def setup(self, device: str, dtype: str, size: str) -> None:
        shortened = re.search(r"_(\d+)steps", size)
        self.steps = int(shortened[1]) if shortened else TIMED_STEPS
        super().setup(device, dtype, size)

    def pattern(self, rng: np.random.Generator, shape: tuple[int, int, int]) -> Field:
        """On noise, a flipped limiter would outweigh all other rounding."""
        y, z, x = np.ix_(*(2 * np.pi * np.arange(cells) / cells for cells in shape))
        waves = [x + y + z, x - y + 2 * z, x - z, y + z]
        return np.asarray(sum(np.sin(wave + rng.uniform(0, 2 * np.pi)) for wave in waves) / len(waves))

    def time_solve(self, device: str, dtype: str, size: str) -> None:
        self.run()
