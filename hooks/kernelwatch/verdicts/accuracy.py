"""Comparing the accuracy of base and head, where both passed their checks."""

from kernelwatch.model.checks import CheckResult, Fingerprint
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.verdicts.comparison import Verdict

LESS_ACCURATE_FACTOR = 10
# In float64 the reference is no better than the kernel, and cancellation costs it digits too.
_FINEST_ELEMENT_EPSILON = 2.0**-23


def is_less_accurate(before: float, after: float, epsilon: float) -> bool:
    return after > LESS_ACCURATE_FACTOR * max(before, epsilon)


def accuracy_verdict(base: Measurement, head: Measurement) -> tuple[Verdict, str] | None:
    """The verdict and its reason, where head passed its check and is nevertheless worse than base."""
    if base.case.version == head.case.version and (change := _changed_reference(base.check, head.check)):
        return "wrong", change
    before, after = base.check.error, head.check.error
    if is_less_accurate(before or 0, after or 0, head.check.epsilon):
        return "less-accurate", f"the error went from {before:.2g} to {after:.2g}"
    loss = _loss_in_one_output(base.check, head.check)
    return ("less-accurate", loss) if loss else None


def _changed_reference(base: CheckResult, head: CheckResult) -> str | None:
    """Says which output's reference differs from base's, if any. It may have been edited with the kernel."""
    for name, before, after in _comparable_outputs(base, head):
        if before.size != after.size or any(
            abs(old - new) > allowance
            for old, new, allowance in zip(before.values, after.values, before.allowances, strict=True)
        ):
            return f"the reference of {name} gives other values than on base, for the same inputs"
    return None


def why_not_held_to_base(base: Measurement, head: Measurement) -> str | None:
    """Why head's results could not be checked against base's, if they had to be.

    That is where head ran its own class: only base's results are then independent of the change.
    """
    if (
        not head.check.by_own_class
        or not head.case.source.checks_results
        or ReasonCode.UNCHECKED in head.codes
    ):
        return None
    outputs = base.check.fingerprints
    if outputs and len(_comparable_outputs(base.check, head.check)) == len(outputs):
        return None
    return "head's class has other inputs or outputs than base's, so their results cannot be compared"


def _comparable_outputs(base: CheckResult, head: CheckResult) -> list[tuple[str, Fingerprint, Fingerprint]]:
    """The outputs that both computed from the same inputs. Head's class may add or drop inputs, or rename."""
    before, after = base.fingerprints, head.fingerprints
    fewer, more = sorted([base.input_digests, head.input_digests], key=len)
    if not (fewer <= more if head.by_own_class else fewer == more):
        return []
    if head.by_own_class and before.keys() != after.keys() and len(before) == len(after):
        renamed = iter(each for name, each in after.items() if name not in before)
        after = {name: after.get(name) or next(renamed) for name in before}
    return [(name, each, after[name]) for name, each in before.items() if name in after]


def _loss_in_one_output(base: CheckResult, head: CheckResult) -> str | None:
    for name, after in head.accuracies.items():
        if not (before := base.accuracies.get(name)):
            continue
        # The usual rounding error, from outputs at least as precise. A coarser one's would hide a loss.
        usual = max(each.error for each in base.accuracies.values() if each.epsilon <= before.epsilon)
        finest = min(before.epsilon, after.epsilon)  # a returned output may have become narrower
        if is_less_accurate(usual, after.error, finest):
            return f"the error of {name} went from {before.error:.2g} to {after.error:.2g}"
        epsilon = max(finest, _FINEST_ELEMENT_EPSILON)
        if is_less_accurate(before.element_error, after.element_error, epsilon):
            change = f"from {before.element_error:.2g} to {after.element_error:.2g}"
            return f"element by element, the error of {name} went {change}"
    return None
