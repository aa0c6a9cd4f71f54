"""A kernel of an OpenCL suite, as probes need it. Its file fixes its sizes, so only its values are probed."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from kernelwatch.model.cases import Case
from kernelwatch.model.probes import Probe
from kernelwatch.suites.opencl.sources import reference_of
from kernelwatch.worker.arrays import Host
from kernelwatch.worker.base_class.benchmark import Benchmark
from kernelwatch.worker.checks.reference_cache import References
from kernelwatch.worker.checks.tolerances import Tolerance
from kernelwatch.worker.probes import HostArrays
from kernelwatch.worker.sources.timing_classes.subject import ClassSubject
from kernelwatch.worker.sources.yaml_suites.opencl_check import expected_arrays, name_of


class KernelSubject(ClassSubject):
    def __init__(self, owner: type[Benchmark], outputs: Sequence[str], case: Case, probe: Probe) -> None:
        super().__init__(owner, outputs, case, probe)
        self._kernel = cast(Any, self._benchmark)
        self._positions = {name_of(self._kernel.spec, at): at for at in self._kernel.values}
        self._written = {self._positions[name] for name in outputs if name in self._positions}
        self._drawn = {0: self._named(self._kernel.values)}
        self.has_reference = reference_of(self._kernel.spec) is not None

    def inputs(self, generation: int) -> HostArrays:
        if generation not in self._drawn:
            self._drawn[generation] = self._named(self._kernel.drawn(generation, self._written))
        return self._drawn[generation]

    def layouts(self) -> Mapping[str, list[str]]:
        return {}

    def call(self, inputs: HostArrays | None, keeps_outputs: bool = False) -> dict[str, Host]:
        first = self._drawn[0]
        with np.errstate(over="ignore"):
            values = {name: np.asarray(each, first[name].dtype) for name, each in (inputs or first).items()}
        self._kernel.bind(self._by_position(values))
        self._kernel.launch()
        self._kernel.device.sync()
        self._operands.require_intact()
        return {
            name: each for name, each in self._named(self._kernel.read()).items() if name in self._outputs
        }

    def reference(self, inputs: HostArrays) -> References:
        expected = expected_arrays(self._kernel.spec, self._by_position(inputs))
        return self._named({at: each for at, each in expected.items() if each is not None})

    def tolerance(self, output: str, dtype: np.dtype[Any]) -> Tolerance | None:
        epsilons = self._kernel.spec.kernel.tolerance
        return None if epsilons is None else Tolerance(epsilons * float(np.finfo(dtype).eps))

    def judged_dtype(self, output: str, values: Host) -> np.dtype[Any]:
        return values.dtype

    def _named(self, arrays: Mapping[int, Host]) -> dict[str, Host]:
        return {name_of(self._kernel.spec, at): each for at, each in arrays.items()}

    def _by_position(self, arrays: HostArrays) -> dict[int, Host]:
        return {self._positions[name]: each for name, each in arrays.items()}
