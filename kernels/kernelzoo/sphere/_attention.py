"""The passes of global and neighbourhood attention, as steps."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from kernelzoo import _arguments
from kernelzoo.device import Array, Launch
from kernelzoo.sphere import _checks
from kernelzoo.sphere._grids import Grid
from kernelzoo.sphere._neighbourhoods import Pattern
from kernelzoo.sphere._sequence import Sequence
from kernelzoo.sphere._steps import NEVER, Cut, Gradients, Matrices, Side, Span, Steps

Arrays = Mapping[str, Array]

_ROLES = {"q": "query", "k": "key", "v": "value"}
_PARAMETERS = [f"{projection}_{part}" for part in ("weights", "bias") for projection in (*_ROLES, "proj")]


def check_arguments(query: Array, key: Array, value: Array, parameters: Arrays, y: Array, heads: int) -> None:
    _checks.check_fields(query=query, key=key, value=value, y=y)
    channels, outputs = query.shape[1], y.shape[1]
    _arguments.check_matching((*query.shape[:2], *key.shape[2:]), query.dtype, key=key, value=value)
    _arguments.check_matching((*y.shape[:2], *query.shape[2:]), query.dtype, y=y)
    _check_names("parameters", parameters)
    _arguments.check_dimensions("q_weights", parameters["q_weights"], 2)
    depth = parameters["q_weights"].shape[0]
    shapes = {
        "q": (depth, channels),
        "k": (depth, channels),
        "v": (outputs, channels),
        "proj": (outputs,) * 2,
    }
    for projection, shape in shapes.items():
        for name, expected in ((f"{projection}_weights", shape), (f"{projection}_bias", shape[:1])):
            _arguments.check_matching(expected, query.dtype, **{name: parameters[name]})
    _checks.check_divides("num_heads", heads, q_weights=depth, y=outputs)
    fields = {"query": query, "key": key, "value": value}
    _arguments.check_outputs({"y": y}, {**fields, **parameters}, in_place=fields)


def _check_names(argument: str, arrays: Arrays) -> None:
    if not isinstance(arrays, Mapping) or set(arrays) != set(_PARAMETERS):
        raise ValueError(f"{argument} must map exactly these names to arrays: {', '.join(_PARAMETERS)}")


@dataclass
class Attention:
    steps: Steps
    pattern: Pattern | None  # without one, attention is global
    key_grid: Grid
    inputs: Arrays  # by projection: q, k and v
    parameters: Arrays
    y: Array
    heads: int

    def prepare_forward(self) -> Launch:
        sequence = Sequence(self.steps)
        # An array with several roles is packed once.
        distinct = {id(field): field for field in self.inputs.values()}
        packed = {label: sequence.read(field, *self._layout(field)) for label, field in distinct.items()}
        self._sources = {projection: packed[id(field)] for projection, field in self.inputs.items()}
        self._weights: dict[str, Matrices] = {}
        q, k, v = (self._project(sequence, name, self._room(sequence, name)) for name in _ROLES)
        self._sources["proj"] = sequence.empty(q.shape[0], v.shape[1], q.shape[2])
        exponents = sequence.empty(q.shape[0], self.y.shape[0] * self.heads, q.shape[2])
        self._queries = Side(q, self._sources["proj"], exponents)
        self._keys = Side(k, v, self._key_exponents())
        sequence.then(self.steps.attend(self.pattern, self._queries, self._keys))
        self._project(sequence, "proj", sequence.write(self.y, *self._layout(self.y)))
        return sequence.finish()

    def prepare_backward(
        self, grad_y: Array, grad_query: Array, grad_key: Array, grad_value: Array, grad_parameters: Arrays
    ) -> Launch:
        grad_inputs = {"q": grad_query, "k": grad_key, "v": grad_value}
        _check_names("grad_parameters", grad_parameters)
        _arguments.check_matching(self.y.shape, self.y.dtype, grad_y=grad_y)
        pairs = {f"grad_{role}": (self.inputs[name], grad_inputs[name]) for name, role in _ROLES.items()}
        pairs |= {f"grad_{name}": (self.parameters[name], grad_parameters[name]) for name in _PARAMETERS}
        for name, (array, gradient) in pairs.items():
            _arguments.check_matching(array.shape, array.dtype, **{name: gradient})
        # Roles are summed only where they are one object. Of two views, one would overwrite the other.
        outputs: dict[str, Array] = {}
        for name, (_, gradient) in pairs.items():
            if not any(gradient is earlier for earlier in outputs.values()):
                outputs[name] = gradient
        _arguments.check_outputs(outputs, {}, remedy="pass one array object for both, or separate arrays")
        _arguments.check_outputs(outputs, {"grad_y": grad_y, **self.parameters}, in_place=["grad_y"])

        sequence = Sequence(self.steps)
        queries = self._queries._replace(values=sequence.empty(*self._queries.values.shape))
        upstream = sequence.read(grad_y, *self._layout(self.y))
        self._project_backward(sequence, "proj", upstream, queries.values, grad_parameters, adds=False)
        gradients = Gradients(*(self._room(sequence, name) for name in _ROLES))
        result = self._queries.values
        sequence.then(self.steps.attend_backward(self.pattern, queries, self._keys, result, gradients))
        written: dict[int, Array] = {}
        for (name, field), upstream in zip(grad_inputs.items(), gradients, strict=True):
            adds = id(field) in written
            if not adds:
                written[id(field)] = sequence.write(field, *self._layout(field))
            self._project_backward(sequence, name, upstream, written[id(field)], grad_parameters, adds)
        return sequence.finish()

    def _project(self, sequence: Sequence, name: str, target: Array) -> Array:
        weights, bias = self.parameters[f"{name}_weights"], self.parameters[f"{name}_bias"]
        self._weights[name] = Matrices.dense(sequence.read_parameter(weights), 1, bias.size)
        # The keys' bias moves all of a query's scores alike. That costs digits, and changes no weight.
        source, bias = Span.whole(self._sources[name]), None if name == "k" else sequence.read_parameter(bias)
        sequence.then(self.steps.multiply(self._weights[name], source, Span.whole(target), bias))
        return target

    def _project_backward(
        self, sequence: Sequence, name: str, upstream: Array, downstream: Array, gradients: Arrays, adds: bool
    ) -> None:
        weights, grad_bias = self._weights[name], gradients[f"{name}_bias"]
        length = self._layout(self.inputs.get(name, self.y))[0].length
        gradient, source = Span.whole(upstream), Span.whole(self._sources[name])
        total = weights._replace(array=sequence.start_total(gradients[f"{name}_weights"]))
        sequence.then(self.steps.multiply(weights.transposed, gradient, Span.whole(downstream), adds=adds))
        sequence.then(self.steps.add_outer(gradient, source, length, total))
        if name == "k":
            sequence.start_total(grad_bias)
        else:
            sequence.sum_planes(upstream, length, grad_bias)

    def _room(self, sequence: Sequence, name: str) -> Array:
        """For the result of a projection, or its gradient."""
        rings, _, pitch = self._sources[name].shape
        return sequence.empty(rings, self.y.shape[0] * self.parameters[f"{name}_bias"].size, pitch)

    def _key_exponents(self) -> Array:
        """The logarithms of the quadrature weights. Their common factor cancels, and is left out."""
        cut, pitch = self._layout(self.inputs["k"])
        by_row = np.log(self.key_grid.weights / self.key_grid.weights.max())
        if self.pattern is None:
            by_point = np.repeat(by_row, self.key_grid.columns)
            by_ring = np.pad(by_point, (0, cut.rings * pitch - cut.points), constant_values=NEVER)
        else:
            by_ring = np.repeat(by_row, cut.phases * pitch)
        by_head = by_ring.astype(self.steps.dtype).reshape(cut.rings, 1, pitch)
        return self.steps.device.upload(np.repeat(by_head, self.y.shape[0] * self.heads, axis=1))

    def _layout(self, field: Array) -> tuple[Cut, int]:
        """A field's cut and pitch."""
        rows, columns = field.shape[2:]
        if self.pattern is None:
            block = self.steps.block(rows * columns)
            return Cut(rows * columns, block), block
        length = self.pattern.length
        return Cut(rows * columns, length, columns // length), self.steps.pitch(length)
