"""A case of a timing class, as probes need it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np

from kernelwatch.model.cases import Case
from kernelwatch.model.probes import Probe
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.base_class.benchmark import Benchmark
from kernelwatch.worker.base_class.judged import JudgedBenchmark
from kernelwatch.worker.checks.accuracy import catch_up, judged_dtype, nearest_references
from kernelwatch.worker.checks.reference_cache import References
from kernelwatch.worker.checks.references import compute_references, has_reference
from kernelwatch.worker.checks.tolerances import Tolerance, tolerance_of
from kernelwatch.worker.compile_caches.jax_cache import keeping_executables
from kernelwatch.worker.devices import load_runtime, open_device
from kernelwatch.worker.probes import HostArrays
from kernelwatch.worker.probes.layouts import REVERSED, ProbedOperands, layouts_for
from kernelwatch.worker.seeding import FOR_A_CALL, seed_generators
from kernelwatch.worker.sources.timing_classes.open_case import arguments_of, set_up


class ClassSubject:
    @keeping_executables(True)
    def __init__(self, owner: type[Benchmark], outputs: Sequence[str], case: Case, probe: Probe) -> None:
        """`outputs` are the names that the case's check found."""
        open_device(case.kind, framework := owner._framework_for(case.device))
        load_runtime(case.device, framework)  # so that its generators are seeded
        self._case, self._outputs = case, outputs
        self._benchmark, self._params = owner(), arguments_of(owner, replace(case, size=probe.size))
        self._benchmark._operands_type = partial(ProbedOperands, probe)
        try:
            set_up(self._benchmark, case.method, self._params)
        except BaseException:
            with suppress(Exception):
                self.close()
            raise
        self._operands = cast(ProbedOperands, self._benchmark._operands)
        self.parameters: Collection[str] = self._operands.trees.parameters
        self.has_own_rule = isinstance(self._benchmark, JudgedBenchmark)
        self.has_reference = self.has_own_rule or has_reference(self._benchmark, case.method)

    def inputs(self, generation: int) -> HostArrays:
        return self._operands.drawn(generation)

    def layouts(self) -> Mapping[str, list[str]]:
        if self._case.arrays == "jax" or self._case.kind == "opencl":  # neither hands a kernel any strides
            return {}
        written = self._operands.results
        shapes = {name: each.shape for name, each in self.inputs(0).items()}
        shapes |= {name: tuple(written[name].shape) for name in self._outputs if name in written}
        lacking = REVERSED if self._case.arrays == "torch" else None
        return {
            name: [each for each in layouts_for(shape, name in written) if each != lacking]
            for name, shape in shapes.items()
            if name.removesuffix(".grad") not in self.parameters  # a gradient lies as its parameter does
        }

    @keeping_executables(True)
    def call(self, inputs: HostArrays | None, keeps_outputs: bool = False) -> dict[str, Host]:
        benchmark, operands = self._benchmark, self._operands
        if inputs is not None:
            operands.load_values(inputs)
        seed_generators(FOR_A_CALL)
        catch_up(benchmark, self._case.method)
        operands.poison(() if keeps_outputs else self._outputs)
        operands.restore()
        benchmark.device.sync()
        operands.returned.keeping(partial(getattr(benchmark, self._case.method), *self._params))()
        benchmark.device.sync()
        operands.require_intact()
        if self.has_reference:
            names = self._outputs
            operands.returned.names = [name for name in names if name not in operands.results]
        else:
            names = [
                each
                for each in operands.output_names()
                if each in self._outputs or each not in operands.results
            ]
        return {name: np.array(operands.read(name), order="C") for name in names}

    def reference(self, inputs: HostArrays) -> References:
        references = compute_references(self._benchmark, self._case.method, inputs)
        # A reference may return one buffer every time.
        return {
            name: each.copy() if isinstance(each, np.ndarray) else each for name, each in references.items()
        }

    def nearest(self, references: References, inputs: HostArrays, outputs: HostArrays) -> References:
        return nearest_references(self._benchmark, dict(outputs), references, inputs)

    def require_right(self, inputs: HostArrays, outputs: HostArrays, is_first_input: bool) -> None:
        benchmark = cast(JudgedBenchmark, self._benchmark)
        with np.errstate(all="ignore"):
            benchmark.judge(outputs, benchmark.expect(inputs, is_first_input), is_first_input)

    def tolerance(self, output: str, dtype: np.dtype[Any]) -> Tolerance | None:
        return tolerance_of(self._benchmark, self._case.method, output, dtype, None)

    def judged_dtype(self, output: str, values: Host) -> np.dtype[Any]:
        return judged_dtype(self._benchmark, output, values)

    def close(self) -> None:
        device = getattr(self._benchmark, "device", None)
        try:
            self._benchmark.teardown(*self._params)
        finally:
            if device:
                device.release()
