"""Whether two functions gave the same result."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.errors import WrongResultError
from kernelwatch.worker.arrays.any_array import computed, on_host
from kernelwatch.worker.arrays.dtypes import epsilon_of, is_exact
from kernelwatch.worker.arrays.nested import has_values, leaves_of
from kernelwatch.worker.checks.deviation import Deviation
from kernelwatch.worker.checks.summary import element_error
from kernelwatch.worker.checks.tf32 import ON_A_GPU, USUAL, Hint
from kernelwatch.worker.checks.tolerances import Tolerance

_LOST_SHARE = 0.25  # a result is wrong if this share of its elements is lost, however small they are

Outcome = dict[str, Any]  # by the path to each leaf


class _Untyped(np.ndarray):
    """An array that was made from Python's own numbers, which have no dtype."""


def outcome_of(result: Any) -> dict[str, Any]:
    """Each leaf of the result, copied to the host, since the next call may write to the same buffer."""
    outcome = {}
    for path, leaf in leaves_of(result, "result"):
        outcome[path] = np.array(on_host(computed(leaf))) if has_values(leaf) else leaf
        if has_values(leaf) and not hasattr(leaf, "dtype"):
            outcome[path] = outcome[path].view(_Untyped)
    return outcome


def disagreements(
    first: Outcome, second: Outcome, rtol: float | None, atol: float | None, is_on_a_gpu: bool = False
) -> dict[tuple[str, str], str]:
    """The differences, by leaf and aspect, so that a random one can be excused without the others.

    `first` is taken to be right.
    """
    only = sorted(first.keys() ^ second.keys())
    differences = {(path, "presence"): f"only {'f' if path in first else 'g'} gives {path}" for path in only}
    for path in filter(second.__contains__, first):
        expected, actual = first[path], second[path]
        form = _differences_of_form(expected, actual, has_limits=rtol is not None or atol is not None)
        differences |= {(path, aspect): f"{path} {text}" for aspect, text in form.items()}
        try:
            if not form:
                _judge(path, expected, actual, rtol, atol, ON_A_GPU if is_on_a_gpu else USUAL)
        except WrongResultError as wrong:
            differences[path, "values"] = str(wrong)
        if "shape" in form:
            differences[path, "values"] = differences[path, "shape"]
    return differences


def _differences_of_form(expected: Any, actual: Any, has_limits: bool) -> dict[str, str]:
    if not (_is_numeric(expected) and _is_numeric(actual)):
        kinds = ["numbers" if _is_numeric(each) else type(each).__name__ for each in (actual, expected)]
        return {"type": "is {}, and should be {}".format(*kinds)} if kinds[0] != kinds[1] else {}
    differences = {}
    if actual.shape != expected.shape:
        text = f"has the shape {actual.shape}, and should have {expected.shape}"
        differences["shape"] = text
        if actual.ndim != expected.ndim:
            differences["dimensions"] = text
    if actual.dtype != expected.dtype and not _may_differ_in_dtype(expected, actual, has_limits):
        differences["dtype"] = f"has the dtype {actual.dtype}, and should have {expected.dtype}"
    return differences


def _may_differ_in_dtype(expected: NDArray[Any], actual: NDArray[Any], has_limits: bool) -> bool:
    """Whether the dtypes may differ, as they may with the caller's rtol or atol, or for Python numbers."""
    both = expected, actual
    if any(isinstance(each, _Untyped) for each in both):
        return has_limits or all(is_exact(each.dtype) or each.itemsize >= 4 for each in both)
    is_alike = (expected.dtype.kind == "c") == (actual.dtype.kind == "c")
    return has_limits and is_alike and not any(is_exact(each.dtype) for each in both)


def _judge(path: str, expected: Any, actual: Any, rtol: float | None, atol: float | None, tf32: Hint) -> None:
    if not _is_numeric(expected):
        if not np.array_equal(expected, actual):
            raise WrongResultError(f"{path} is {actual!r:.80}, and should be {expected!r:.80}", 1)
        return
    expected, actual = (np.atleast_1d(np.asarray(each)) for each in (expected, actual))
    inexact = [each.dtype for each in (expected, actual) if not is_exact(each.dtype)]
    narrowest = max(inexact, key=epsilon_of, default=None)
    deviation = Deviation(
        actual if narrowest is None or not is_exact(actual.dtype) else actual.astype(float), expected, tf32
    )
    if narrowest is None:
        deviation.require_within(0, path)
    elif rtol is not None or atol is not None:
        Tolerance(np.inf, rtol or 0, atol or 0).judge(deviation, path)
    else:
        deviation.require_within(_tolerance_of(epsilon_of(narrowest)), path)
        if deviation.dtype == narrowest and narrowest.itemsize > 1 and element_error(deviation) > _LOST_SHARE:
            raise WrongResultError(f"{path} is wrong in its smaller elements", deviation.error)


def _tolerance_of(epsilon: float) -> float:
    """The allowed error, relative to the largest magnitude. It allows another algorithm, not just order."""
    return 1e-9 if epsilon < 1e-10 else 1e-4 if epsilon < 1e-5 else max(0.01, 2 * epsilon)


def _is_numeric(value: NDArray[Any] | object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufcV" and not value.dtype.names
