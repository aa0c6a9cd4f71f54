"""The `time_backward` that a class gets by naming its `gradients`."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from importlib import import_module
from typing import Any

from kernelwatch.model.cases import hook_for
from kernelwatch.model.errors import WrongResultError, one_line
from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.any_array import on_host
from kernelwatch.worker.base_class.returned import Returned
from kernelwatch.worker.checks.deviation import WORST_ERROR
from kernelwatch.worker.checks.references import (
    UnusableReferenceError,
    compute_references,
    has_reference,
    with_its_inputs,
)
from kernelwatch.worker.gradients import Arrays, Autodiff

_FORWARD = "time_forward"
_PREFIX = "grad_"


class Backward:
    """One case's backward pass. Its constructor runs forward, and draws an input `grad_y` per output `y`."""

    def __init__(self, benchmark: Any, library: str, params: Sequence[object]) -> None:
        self._benchmark, self._params, self._names = benchmark, params, list(benchmark.gradients)
        operands = benchmark._operands
        for name in set(self._names) - operands.declared_inputs.keys():
            raise ValueError(
                f"gradients names {name!r}, but the inputs are {sorted(operands.declared_inputs)}"
            )
        self._type: type[Autodiff] = import_module(
            f"kernelwatch.worker.gradients.{library}_gradients"
        ).Autodiff
        self._outputs()  # which may need the reference for their names, and JAX must not trace that
        self._autodiff = self._type(benchmark, self._outputs, dict(operands.declared_inputs), self._names)
        self._upstream: dict[str, Array] = {}
        for name, output in self._autodiff.forward({}).items():
            like = on_host(output)
            self._upstream[name] = operands.add_input(
                _PREFIX + name, _noise(like), like.dtype, in_place=False
            )
        if not self._upstream:
            raise WrongResultError("nothing that the forward pass returns has a gradient", WORST_ERROR)
        self.run_forward()

    @property
    def preparations(self) -> list[Callable[[], None]]:
        return [] if self._autodiff.keeps_its_graph else [self.run_forward]

    def try_to_keep_the_graph(self) -> bool:
        """Whether the graph can be reused, so that backward is timed with no forward pass between calls."""
        self._autodiff.try_to_keep_the_graph(self._upstream)
        self._has_graph = False
        if self._autodiff.keeps_its_graph:
            self._make_graph()
        return self._has_graph

    def run_forward(self) -> None:
        self._benchmark._operands.returned.value = None
        self._make_graph()

    def _make_graph(self) -> None:
        self._autodiff.forward(self._upstream)
        self._has_graph = True

    def run(self) -> Arrays:
        if not self._has_graph:  # only where the call is not timed
            self.run_forward()
        self._has_graph = self._autodiff.keeps_its_graph
        return self._named(self._autodiff.backward())

    def reference(self, inputs: dict[str, Host]) -> Arrays:
        """The gradients of the forward pass's reference, in float64."""
        library, hook = self._benchmark.device.arrays, hook_for(self._benchmark, "reference", _FORWARD)
        upstream = {name: inputs.pop(_PREFIX + name) for name in self._upstream}
        direct, errors = partial(with_its_inputs, hook), []
        for forward in (lambda: direct, partial(self._type.through_numpy, direct, hook)):
            arrays = {name: library.for_a_reference(values) for name, values in inputs.items()}
            try:
                return self._named(self._type.of_reference(forward(), arrays, self._names, upstream))
            except Exception as error:
                errors.append(error)
        advice = f"write it in {library.xp.__name__}, or define reference_backward"
        raise UnusableReferenceError(
            f"the reference cannot be differentiated; {advice} ({one_line(errors[0])})"
        ) from errors[0]

    def _named(self, gradients: Sequence[Array]) -> Arrays:
        return {_PREFIX + name: each for name, each in zip(self._names, gradients, strict=True)}

    def _outputs(self) -> Arrays:
        returned = Returned(getattr(self._benchmark, _FORWARD)(*self._params))
        if not has_reference(self._benchmark, _FORWARD):
            returned.name_by_position()
        elif not returned.is_named:
            returned.names = self._output_names
        return {name: returned[name] for name in returned.names or returned.parts}

    @cached_property
    def _output_names(self) -> list[str]:
        started, operands = time.perf_counter(), self._benchmark._operands
        names = [
            name for name in compute_references(self._benchmark, _FORWARD) if name not in operands.results
        ]
        operands.overhead.seconds += time.perf_counter() - started
        return names


def _noise(like: Host) -> Callable[[Any], Host]:
    shape, is_complex = like.shape, like.dtype.kind == "c"
    return lambda rng: rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)
