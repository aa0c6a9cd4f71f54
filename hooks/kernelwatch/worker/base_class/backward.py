"""The `time_backward` that a class gets by naming its `gradients`."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from typing import Any

from kernelwatch.model.cases import hook_for
from kernelwatch.model.errors import WrongResultError, one_line
from kernelwatch.worker.arrays import Array, Host
from kernelwatch.worker.arrays.any_array import on_host
from kernelwatch.worker.arrays.dtypes import is_exact
from kernelwatch.worker.arrays.trees import is_within
from kernelwatch.worker.base_class.returned import Returned
from kernelwatch.worker.checks.deviation import WORST_ERROR
from kernelwatch.worker.checks.references import (
    UnusableReferenceError,
    compute_references,
    flat_outputs,
    has_reference,
    split_as_returned,
    taken_by,
)
from kernelwatch.worker.gradients import Arrays, Autodiff
from kernelwatch.worker.seeding import FOR_A_CALL, seed_generators

_FORWARD = "time_forward"
_PREFIX = "grad_"


class Backward:
    """One case's backward pass. Its constructor runs forward, and draws an input `grad_y` per output `y`."""

    def __init__(self, benchmark: Any, library: str, params: Sequence[object]) -> None:
        self._benchmark, self._params, operands = benchmark, params, benchmark._operands
        leaves = (leaf for name in benchmark.gradients for leaf in _differentiable(name, operands))
        self._names = list(dict.fromkeys(leaves))
        self._output_names: list[str] = []
        operands.is_differentiated = True
        self._type: type[Autodiff] = import_module(
            f"kernelwatch.worker.gradients.{library}_gradients"
        ).Autodiff
        self._outputs()  # which may need the reference for their names, and JAX must not trace that
        self._autodiff = self._type(benchmark, self._outputs, dict(operands.declared_inputs), self._names)
        self._upstream: dict[str, Array] = {}
        operands.reset()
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

    def try_to_keep_the_graph(self) -> None:
        """If the graph can be reused, backward is then timed with no forward pass between calls."""
        self._benchmark._operands.reset()
        self._autodiff.try_to_keep_the_graph(self._upstream)
        self._has_graph = False
        if self._autodiff.keeps_its_graph:
            self._make_graph()

    def run_forward(self) -> None:
        self._benchmark._operands.returned.forget()
        self._make_graph()

    def _make_graph(self) -> None:
        self._benchmark._operands.reset()
        seed_generators(FOR_A_CALL)  # a dropout's mask is then the same in every pass, and on both sides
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
        trees, errors = self._benchmark._operands.trees, []

        def direct(arrays: Arrays) -> Arrays:
            return flat_outputs(hook(**trees.nested(arrays, taken_by(hook))))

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
        else:
            returned.names = self._output_names = self._output_names or self._names_in_reference(returned)
        return {name: returned[name] for name in returned.names or returned.parts}

    def _names_in_reference(self, returned: Returned) -> list[str]:
        started, operands = time.perf_counter(), self._benchmark._operands
        references = compute_references(self._benchmark, _FORWARD)
        others = {*operands.results, *operands.trees.state_names}
        names = split_as_returned(references, [name for name in references if name not in others], returned)
        operands.overhead.seconds += time.perf_counter() - started
        if not returned.is_named:
            return names
        # What only the kernel names gets an upstream gradient too, for a `reference_backward` to use.
        return list(returned.parts) if returned.parts.keys() & names else returned.those_of(names)


def _differentiable(name: str, operands: Any) -> list[str]:
    """The inputs that a name in `gradients` stands for. Of a tree, integers and frozen ones are left out."""
    inputs = operands.declared_inputs
    if name in inputs:
        return [name]
    if not (leaves := [each for each in inputs if is_within(each, name)]):
        raise ValueError(f"gradients names {name!r}, but the inputs are {sorted(inputs)}")
    floats = (each for each in leaves if not is_exact(operands.host_inputs[each].dtype))
    if not (trained := [each for each in floats if getattr(inputs[each], "requires_grad", True)]):
        raise ValueError(f"gradients names {name!r}, which holds only integers or frozen parameters")
    return trained


def _noise(like: Host) -> Callable[[Any], Host]:
    shape, is_complex = like.shape, like.dtype.kind == "c"
    return lambda rng: rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)
