"""A timing class's references, and the mistakes that would leave them checking nothing."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.cases import TIME_PREFIX, hook_for
from kernelwatch.model.errors import WrongResultError, one_line
from kernelwatch.worker.arrays.any_array import library_of, on_host
from kernelwatch.worker.arrays.dtypes import in_double, is_exact
from kernelwatch.worker.checks.reference_cache import References
from kernelwatch.worker.checks.sampled import Sampled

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
    undeclared = [name for name in references if name not in operands.results]
    if getattr(benchmark, "nearest_reference", None):
        is_declared = len(undeclared) < len(references)
        undeclared = (
            [] if is_declared and not operands.returned.is_named else operands.returned.those_of(undeclared)
        )
    operands.returned.names = undeclared
    return [name for name in references if name in operands.results or name in undeclared]


def with_its_inputs(reference: Callable[..., Any], inputs: Mapping[str, Any]) -> Any:
    """Calls the reference with the inputs that it takes. Others may be for another method."""
    taken = inspect.signature(reference).parameters
    takes_all = any(each.kind == each.VAR_KEYWORD for each in taken.values())
    return reference(**{name: values for name, values in inputs.items() if takes_all or name in taken})


def _call_reference(benchmark: Any, method: str, inputs: Mapping[str, NDArray[Any]]) -> Any:
    """Calls the reference on NumPy's arrays, and on the case's library's if that fails: it may use either."""
    reference, library = hook_for(benchmark, "reference", method), benchmark.device.arrays
    with library.computing_a_reference():
        try:
            return with_its_inputs(reference, inputs)
        except Exception as first:
            if not library.serves_references or isinstance(first, UnusableReferenceError):
                raise
            try:
                return with_its_inputs(
                    reference, {name: library.for_a_reference(each) for name, each in inputs.items()}
                )
            except Exception as second:
                if one_line(first) == one_line(second):
                    raise second from None
                raise ValueError(
                    f"the reference fails on NumPy's arrays ({one_line(first)}), "
                    f"and on those of {library.xp.__name__} ({one_line(second)})"
                ) from second


def compute_references(
    benchmark: Any, method: str, inputs: Mapping[str, NDArray[Any]] | None = None
) -> References:
    """The references for the loaded inputs in double precision, or else for `inputs` in their own dtypes."""
    returned = _call_reference(benchmark, method, wide_inputs(benchmark) if inputs is None else inputs)
    results = benchmark._operands.results
    names = set(returned) if isinstance(returned, dict) else set()
    if getattr(benchmark, "nearest_reference", None):
        names = names.intersection(results) or names
    # With several timing methods, each has only some of the outputs.
    if not names or (not has_several_methods(benchmark) and not names.issuperset(results)):
        raise ValueError(f"the reference must return a dict with the outputs {sorted(results) or 'by name'}")
    for name in names:
        for other, array in results.items():
            if _is_part_of(returned[name], array):
                raise ValueError(f"the reference's {name} is the kernel's own array {other}; compute it")
    references = {
        name: value if isinstance(value, Sampled) else np.atleast_1d(on_host(value))
        for name, value in returned.items()
    }
    if inputs is None and all(_is_only_nan(references[name]) for name in names):
        raise ValueError("the reference is NaN throughout, so a kernel that wrote nothing would pass")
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


def has_several_methods(benchmark: Any) -> bool:
    return len(_methods(benchmark)) > 1


def _methods(benchmark: Any) -> list[str]:
    return [name for name in dir(benchmark) if name.startswith(TIME_PREFIX)]


def _is_part_of(value: object, array: object) -> bool:
    are_readable = all(isinstance(each, np.ndarray) or library_of(each) == "torch" for each in (value, array))
    return value is array or (are_readable and np.may_share_memory(on_host(value), on_host(array)))


def _is_only_nan(reference: NDArray[Any] | Sampled) -> bool:
    values = reference.values if isinstance(reference, Sampled) else reference
    return bool(values.size and np.isnan(values.flat[0]) and np.isnan(values).all())
