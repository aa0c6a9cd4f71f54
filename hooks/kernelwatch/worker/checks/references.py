"""A timing class's references, and the mistakes that would leave them checking nothing."""

import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.cases import TIME_PREFIX, hook_for
from kernelwatch.model.errors import WrongResultError, one_line
from kernelwatch.worker.arrays.any_array import is_array, library_of, on_host
from kernelwatch.worker.arrays.dtypes import in_double, is_exact, largest_in, same_bits
from kernelwatch.worker.arrays.trees import branch_of, holds_only_numbers, named_leaves, root_of
from kernelwatch.worker.checks.reference_cache import References
from kernelwatch.worker.checks.rounding import accumulator_epsilon
from kernelwatch.worker.checks.sampled import Sampled, known_values

_RESIDUE = 2.0**-36  # of the terms that cancel, in double precision
_LARGEST_USUAL_GRADIENT = 1e4  # only one that is small beside this is compared with all the others

# The outputs that no reference returns. Cached by class and outputs, as other methods' references are costly.
_unreturned: dict[tuple[type, frozenset[str]], list[str]] = {}


class UnusableReferenceError(ValueError):
    """The reference would fail on any library's arrays, so no other library is tried."""


def has_reference(benchmark: Any, method: str) -> bool:
    """Whether the class has a reference for this method. A derived backward pass needs the forward one's."""
    hook = getattr(benchmark, f"reference_{method.removeprefix(TIME_PREFIX)}", None)
    if getattr(hook, "is_derived", False):
        return has_reference(benchmark, f"{TIME_PREFIX}forward")
    return callable(hook or getattr(benchmark, "reference", None))


def wide_inputs(benchmark: Any) -> dict[str, NDArray[Any]]:
    inputs = benchmark._operands.host_inputs
    return {name: values if is_exact(values.dtype) else in_double(values) for name, values in inputs.items()}


def outputs_of(benchmark: Any, references: References) -> list[str]:
    """The reference's keys that are declared or returned outputs. The rest are for `nearest_reference`."""
    operands = benchmark._operands
    undeclared = split_as_returned(references, _undeclared(references, operands), operands.returned)
    if getattr(benchmark, "nearest_reference", None):
        is_declared = len(undeclared) < len(references)
        undeclared = (
            [] if is_declared and not operands.returned.is_named else operands.returned.those_of(undeclared)
        )
    operands.returned.names = undeclared
    outputs = {*operands.results, *undeclared, *operands.returned.state}
    return [name for name in references if name in outputs]


def _undeclared(references: References, operands: Any) -> list[str]:
    declared = {*operands.results, *operands.trees.state_names}
    return [name for name in references if name not in declared]


def split_as_returned(references: References, names: list[str], returned: Any) -> list[str]:
    """Splits up each reference that the kernel returns as a list of arrays, and returns the new names.

    A reference's list of numbers, or of arrays of one shape, is one array until the kernel's shows otherwise.
    """
    rows: dict[str, list[str]] = {}
    for name, length in returned.lists_among(names).items():
        if isinstance(references[name], np.ndarray) and len(references[name]) == length:
            rows[name] = [f"{name}[{at}]" for at in range(length)]
    if not rows:
        return names
    for name in list(references):  # their order is that of a returned tuple
        values = references.pop(name)
        references.update(
            zip(rows[name], map(np.atleast_1d, values), strict=True) if name in rows else {name: values}
        )
    return split_as_returned(references, [row for name in names for row in rows.get(name, [name])], returned)


def flat_outputs(
    returned: Any, is_one_array: Callable[[str, Any], bool] = lambda *_: False
) -> dict[str, Any]:
    """A reference's outputs by the names of their leaves. Those in a tuple are `y0`, `y1` and so on."""
    if isinstance(returned, tuple | list):
        returned = {f"y{at}" if len(returned) > 1 else "y": each for at, each in enumerate(returned)}
    elif is_array(returned) or isinstance(returned, Sampled):
        returned = {"y": returned}
    top = branch_of(returned)
    outputs: dict[str, Any] = {}
    for name, value in zip(map(str, top.keys), top.children, strict=True) if top else ():
        outputs.update([(name, value)] if is_one_array(name, value) else named_leaves(value, name, _is_whole))
    return {name: leaf for name, leaf in outputs.items() if is_array(leaf) or not _has_no_values(leaf)}


def _is_whole(value: object) -> bool:
    return isinstance(value, Sampled) or holds_only_numbers(value)


def _has_no_values(leaf: object) -> bool:
    return leaf is None or isinstance(leaf, str) or callable(leaf)


def taken_by(reference: Callable[..., Any]) -> Callable[[str], bool]:
    """Whether the reference takes the input of a name."""
    taken = inspect.signature(reference).parameters
    takes_all = any(each.kind == each.VAR_KEYWORD for each in taken.values())
    return lambda name: takes_all or name in taken


def _call_reference(benchmark: Any, method: str, inputs: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """Calls the reference on NumPy's arrays, and on the case's library's if that fails: it may use either."""
    reference, library = hook_for(benchmark, "reference", method), benchmark.device.arrays
    operands, takes = benchmark._operands, taken_by(reference)
    declared_trees = set(map(root_of, operands.results.keys() & operands.trees.leaves))

    def is_one_array(name: str, value: Any) -> bool:
        return name in operands.results or (name not in declared_trees and _stacks(value))

    def call(convert: Callable[[Any], Any]) -> dict[str, Any]:
        arrays = {name: convert(each) for name, each in inputs.items()}
        if getattr(reference, "is_derived", False):
            return dict(reference(**arrays))
        arguments = operands.trees.nested(arrays, takes)
        before = operands.trees.state_in(arguments)
        returned = reference(**arguments)
        # Declared outputs have names, so their references need them too.
        is_usable = isinstance(returned, Mapping) or not operands.results
        outputs = flat_outputs(returned, is_one_array) if is_usable else {}
        for name in outputs.keys() & operands.trees.constants:
            if root_of(name) in declared_trees:  # no kernel can change it in place
                del outputs[name]
        after = operands.trees.state_in(arguments)
        changed = (name for name in after if name not in before or not same_bits(before[name], after[name]))
        return outputs | {name: after[name] for name in changed if name not in outputs}

    attempts: dict[str, Callable[[Any], Any]] = {"NumPy's arrays": lambda host: host}
    if library.serves_references:
        attempts[f"those of {library.xp.__name__}"] = library.for_a_reference
    if any(takes(holder.name) for holder in operands.trees.holders):  # a module's copy needs tensors
        attempts = {"tensors": library.for_a_reference, "NumPy's arrays": lambda host: host}
    errors: dict[str, Exception] = {}
    with library.computing_a_reference():
        for kind, convert in attempts.items():
            try:
                return call(convert)
            except UnusableReferenceError:
                raise
            except Exception as error:
                errors[kind] = error
    *_, last = errors.values()
    if len(set(map(one_line, errors.values()))) == 1:
        raise last
    failures = ", and ".join(f"on {kind} ({one_line(error)})" for kind, error in errors.items())
    raise ValueError(f"the reference fails {failures}") from last


def _stacks(value: object) -> bool:
    """Whether it is a plain list or tuple of arrays that have one shape."""
    if type(value) not in (list, tuple) or not isinstance(value, Collection):
        return False
    are_arrays = all(is_array(each) and not branch_of(each) for each in value)
    return are_arrays and len({tuple(each.shape) for each in value}) == 1


def _as_reference(value: Any) -> NDArray[Any] | Sampled:
    if isinstance(value, Sampled):
        return value
    return np.atleast_1d(np.stack([*map(on_host, value)]) if _stacks(value) else on_host(value))


def compute_references(
    benchmark: Any, method: str, inputs: Mapping[str, NDArray[Any]] | None = None
) -> References:
    """The references for the loaded inputs in double precision, or else for `inputs` in their own dtypes."""
    returned = _call_reference(benchmark, method, wide_inputs(benchmark) if inputs is None else inputs)
    operands = benchmark._operands
    results, names = operands.results, set(returned)
    if getattr(benchmark, "nearest_reference", None):
        names = names.intersection(results) or names
    # With several timing methods, each has only some of the outputs.
    if not names or (not has_several_methods(benchmark) and not names.issuperset(results)):
        raise ValueError(f"the reference must return a dict with the outputs {sorted(results) or 'by name'}")
    for name in names:
        for other, array in results.items():
            if _is_part_of(returned[name], array):
                raise ValueError(f"the reference's {name} is the kernel's own array {other}; compute it")
    references = {name: _as_reference(value) for name, value in returned.items()}
    if inputs is None and all(_is_only_nan(references[name]) for name in names):
        raise ValueError("the reference is NaN throughout, so a kernel that wrote nothing would pass")
    split_as_returned(references, _undeclared(references, operands), operands.returned)
    return references


def unchecked_outputs(
    benchmark: Any,
    method: str,
    references: References,
    references_of: Callable[[str], References],
    call: Callable[[str], None],
) -> list[str]:
    """The outputs that no method's reference returns, such as saved activations. Each must be written."""
    operands, others = benchmark._operands, [each for each in _methods(benchmark) if each != method]
    if not operands.results:
        return []
    key = type(benchmark), frozenset(operands.results)
    try:
        if key not in _unreturned:
            left = set(operands.results) - references.keys()
            for other in others:
                left -= set(references_of(other) if left else ())
            _unreturned[key] = sorted(left)
        for other in others:
            if any(map(operands.is_unwritten, _unreturned[key])):
                call(other)
    except WrongResultError:
        raise
    except Exception:  # that method's own case reports it
        return []
    if unwritten := list(filter(operands.is_unwritten, _unreturned[key])):
        raise ValueError(f"no method writes the output {unwritten[0]}, and no method's reference returns it")
    return _unreturned[key]


def unchecked_returned(benchmark: Any, references: References) -> list[str]:
    """What the first call returned, or changed in a module, and the reference lacks."""
    operands = benchmark._operands
    inputs, state = operands.host_inputs, () if operands.is_differentiated else operands.returned.state
    left = (name for name in state if name not in references)
    changed = [
        name for name in left if name not in inputs or not same_bits(operands.read(name), inputs[name])
    ]
    return [*operands.returned.unchecked(operands.results.values()), *changed]


def scale_of_a_residue(name: str, references: References) -> float:
    """For a gradient that is zero but for rounding, the size of the largest gradient. Otherwise 0.

    A bias before a normalisation has such a gradient. Relative to itself, no kernel's would be right.
    """

    def is_a_gradient(key: str) -> bool:
        return (key.startswith("grad_") or key.endswith(".grad")) and not isinstance(references[key], Sampled)

    if not is_a_gradient(name) or is_exact(dtype := references[name].dtype):
        return 0.0
    share, size = max(_RESIDUE, 64 * accumulator_epsilon(dtype)), largest_in(references[name])
    if size > share * _LARGEST_USUAL_GRADIENT:
        return 0.0
    largest = max(largest_in(references[key]) for key in references if is_a_gradient(key))
    return largest if size <= share * largest else 0.0


def has_several_methods(benchmark: Any) -> bool:
    return len(_methods(benchmark)) > 1


def _methods(benchmark: Any) -> list[str]:
    return [name for name in dir(benchmark) if name.startswith(TIME_PREFIX)]


def _is_part_of(value: object, array: object) -> bool:
    are_readable = all(isinstance(each, np.ndarray) or library_of(each) == "torch" for each in (value, array))
    return value is array or (are_readable and np.may_share_memory(on_host(value), on_host(array)))


def _is_only_nan(reference: NDArray[Any] | Sampled) -> bool:
    values = known_values(reference)
    return bool(values.size and np.isnan(values.flat[0]) and np.isnan(values).all())
