"""Comparing the accuracy of base and head, where both passed their checks."""

import math

from kernelwatch.model.checks import (
    SINGLE_EPSILON,
    Accuracy,
    CheckResult,
    matching_outputs,
    share_their_inputs,
)
from kernelwatch.model.measurements import Measurement
from kernelwatch.verdicts.comparison import Verdict

LESS_ACCURATE_FACTOR = 10
# What one rounding leaves in a narrow format's many elements, in its epsilons: at the most, and on average.
# An epsilon is too coarse a floor there, since ten of bfloat16's are 8%.
_LARGEST_ROUNDING, _MEAN_ROUNDING = 0.4, 0.25


def is_less_accurate(before: float, after: float, epsilon: float) -> bool:
    return after > LESS_ACCURATE_FACTOR * max(before, epsilon)


def accuracy_verdict(base: Measurement, head: Measurement) -> tuple[Verdict, str] | None:
    """The verdict and its reason, where head passed its check and is nevertheless worse than base."""
    before, after = base.check.error, head.check.error
    if before is not None and is_less_accurate(
        before, after or 0, _floor(head.check.epsilon, head.check.terms)
    ):
        return "less-accurate", f"the error went from {before:.2g} to {after:.2g}"
    loss = _loss_in_one_output(base.check, head.check) or head.check.loss
    return ("less-accurate", loss) if loss else None


def why_not_held_to_base(base: Measurement, head: Measurement) -> str | None:
    """Why head's results could not be checked against base's, if they had to be.

    That is where there is no reference, or where head ran its own class: only base's results are then
    independent of the change.
    """
    before, after = base.check, head.check
    if after.by_own_class and head.case.source.checks_results:
        has_the_outputs = 0 < len(before.outputs) == len(matching_outputs(before.outputs, after.outputs))
        if not has_the_outputs or not share_their_inputs(before.input_digests, after.input_digests, True):
            return "head's class has other inputs or outputs than base's, so their results cannot be compared"
    return after.doubt


def _floor(epsilon: float, terms: int) -> float:
    """A tenth of the error that is never a loss. Another order of a sum's terms adds their number's root."""
    return max(epsilon, math.sqrt(terms) * min(epsilon, SINGLE_EPSILON) / LESS_ACCURATE_FACTOR)


def _loss_in_one_output(base: CheckResult, head: CheckResult) -> str | None:
    for name, after in head.accuracies.items():
        if before := base.accuracies.get(name):
            # The usual rounding error, from outputs at least as precise. A coarser one's would hide a loss.
            usual = max(each.error for each in base.accuracies.values() if each.epsilon <= before.epsilon)
            if loss := _loss_between(name, before, after, usual, head.terms):
                return loss
    return None


def _loss_between(name: str, before: Accuracy, after: Accuracy, usual: float, terms: int) -> str | None:
    finest = min(before.epsilon, after.epsilon)  # a returned output may have become narrower
    is_narrow_and_large = finest > SINGLE_EPSILON and math.isfinite(before.mean_error + after.mean_error)
    floor = _LARGEST_ROUNDING * finest if is_narrow_and_large else _floor(finest, terms)
    if is_less_accurate(usual, after.error, floor):
        return f"the error of {name} went from {before.error:.2g} to {after.error:.2g}"
    if is_narrow_and_large and is_less_accurate(before.mean_error, after.mean_error, _MEAN_ROUNDING * finest):
        return f"on average, the error of {name} went from {before.mean_error:.2g} to {after.mean_error:.2g}"
    # In float64 the reference is no better than the kernel, and cancellation costs it digits too.
    if is_less_accurate(
        before.element_error, after.element_error, _floor(max(finest, SINGLE_EPSILON), terms)
    ):
        change = f"from {before.element_error:.2g} to {after.element_error:.2g}"
        return f"element by element, the error of {name} went {change}"
    return None
