"""Holding head's results to base's: on the case's own inputs where no reference can, and on probes."""

from dataclasses import replace

from kernelwatch.gate.suite_resolution import Sides
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.probes import OWN_INPUT, SECOND_INPUT, SIZES, Judgement, Probe
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.probing.search import PassedProbes, ProbeSearch
from kernelwatch.probing.sizes import dimensions_of
from kernelwatch.probing.trials import Trials, open_trials
from kernelwatch.verdicts.accuracy import accuracy_verdict, why_not_held_to_base

_NOT_COMPARED = "its results could not be compared with base's"
_NO_PROBE = "no probe could be tried: base is wrong on them, refuses them, or draws other inputs than head"
_NO_SIZES = "its sizes were not probed, since they have no number in them"
_RACY = "its result varies from call to call on the same input, and base's does not"
_STALE = "; if `setup` derives something from an input, do that in a `before_` method"
_STEADY = 0.1  # a `CheckResult.variation` that is far from more than rounding
_OUT_OF_TIME = "some probes were left out for lack of time"


class Probes:
    def __init__(self, timeout: float | None, are_on: bool) -> None:
        """Even if probes are off, base is the reference on a case's own inputs."""
        self._timeout, self._are_on = timeout, are_on
        self._passed: PassedProbes = {}

    def check(self, sides: Sides, base: Measurement, head: Measurement, has_changed: bool) -> Measurement:
        """Head's measurement, with any notes, or a wrong one in its place. Both passed their own checks."""
        is_probed = self._are_on and has_changed and bool(base.case.probes) and not _has_narrowed(base, head)
        is_racy = has_changed and head.check.variation > 1 and base.check.variation < _STEADY
        if why_not_held_to_base(base, head) or not (
            is_probed or is_racy or _needs_base_as_reference(base, head)
        ):
            return head
        with open_trials(sides, [base, head], self._timeout) as trials:
            if _needs_base_as_reference(base, head):
                head = _held_to_base(trials, head, has_changed)
            if is_racy and head.status == "ok" and not _leaves_elements_unwritten(trials, head):
                return Measurement(head.case, "wrong", _RACY)
            return self._probed(trials, base, head) if is_probed and head.status == "ok" else head

    def _probed(self, trials: Trials, base: Measurement, head: Measurement) -> Measurement:
        case = base.case
        search = ProbeSearch(trials, case, self._passed)
        if failure := next(search.failures(), None):
            return Measurement(head.case, "wrong", failure.reason, check=replace(head.check, probe=failure))
        head.check.notes += [_NO_PROBE] if not search.tried else [_OUT_OF_TIME] if trials.left_out else []
        if SIZES in case.probes and not dimensions_of(case.size):
            head.check.notes.append(_NO_SIZES)
        head.check.probes_passed = search.tried
        return head


def _needs_base_as_reference(base: Measurement, head: Measurement) -> bool:
    """Whether the results differ, and no reference that both share has checked them.

    A reference differs between the sides where it was edited with the kernel, or where it calls the kernel.
    """
    before, after = base.check, head.check
    has_one_reference = (
        before.reference_digest is not None and before.reference_digest == after.reference_digest
    )
    return before.results_digest != after.results_digest and not has_one_reference


def _has_narrowed(base: Measurement, head: Measurement) -> bool:
    """Whether an output has lost accuracy with its dtype. Every probe would fail, and blame its own input."""
    before, after = base.check.accuracies, head.check.accuracies
    is_narrower = any(0 < before[name].epsilon < after[name].epsilon for name in before.keys() & after.keys())
    return is_narrower and accuracy_verdict(base, head) is not None


def _held_to_base(trials: Trials, head: Measurement, has_changed: bool) -> Measurement:
    first = Probe(OWN_INPUT, head.case.size)
    judgement, opening, ending = _confirmed(trials, first), "", ""
    if judgement.outcome == "right":
        second = first._replace(change=SECOND_INPUT)
        judgement, opening, ending = _confirmed(trials, second), "on a second input, ", _STALE
        if (
            judgement.outcome != "right"
            and (survey := trials.processes[0].survey(first))
            and survey.stale_inputs
        ):
            judgement = _confirmed(trials, second._replace(arrays=tuple(survey.stale_inputs)))
    reason = f"{opening}its result differs from base's: {judgement.reason}{ending}"
    if judgement.outcome == "wrong":
        return Measurement(head.case, "wrong", reason, check=replace(head.check, error=judgement.error))
    if judgement.outcome == "less-accurate":
        head.check.loss = reason.removesuffix(ending)
    elif judgement.outcome == "outside":
        doubt = f"{_NOT_COMPARED}: {judgement.reason or 'base does not agree with itself'}"
        if has_changed and (ReasonCode.UNCHECKED in head.codes or head.check.by_own_class):
            head.check.doubt = doubt
        else:
            head.check.notes.append(doubt)
    return head


def _confirmed(trials: Trials, probe: Probe) -> Judgement:
    for attempt in trials.run([probe]):
        judgement = trials.judge(attempt)
        return trials.confirm(attempt) if judgement.outcome in ("wrong", "less-accurate") else judgement
    return Judgement("outside", "base fails in another process")


def _leaves_elements_unwritten(trials: Trials, head: Measurement) -> bool:
    """Whether base does. What they hold then varies by chance."""
    survey = trials.processes[0].survey(Probe(OWN_INPUT, head.case.size))
    return survey is not None and survey.has_unwritten
