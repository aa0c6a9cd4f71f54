"""Holding head's results to base's: on the case's own inputs where no reference can, and on probes."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

from kernelwatch.gate.suite_resolution import Sides
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.probes import OWN_INPUT, SECOND_INPUT, SIZES, Judgement, Probe
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.probing.search import ProbeSearch
from kernelwatch.probing.sizes import dimensions_of
from kernelwatch.probing.trials import Trials, open_trials
from kernelwatch.verdicts.accuracy import why_not_held_to_base

_NOT_COMPARED = "its results could not be compared with base's"
_NO_PROBE = "no probe could be tried: base is wrong on them, refuses them, or draws other inputs than head"
_NO_SIZES = "its sizes were not probed, since they have no number in them"
_OUT_OF_TIME = "some probes were left out for lack of time"


class Probes:
    def __init__(self, timeout: float | None) -> None:
        self._timeout = timeout
        self._passed: dict[Hashable, set[Probe]] = defaultdict(set)  # a kernel's sizes share most probes

    def check(self, sides: Sides, base: Measurement, head: Measurement, is_probed: bool) -> Measurement:
        """Head's measurement, with any notes, or a wrong one in its place. Both passed their own checks."""
        is_probed = is_probed and bool(base.case.probes)
        if why_not_held_to_base(base, head):
            return head
        if not is_probed and not _needs_base_as_reference(base, head):
            return head
        with open_trials(sides, [base, head], self._timeout) as trials:
            if _needs_base_as_reference(base, head):
                head = _held_to_base(trials, head)
            return self._probed(trials, base, head) if is_probed and head.status == "ok" else head

    def _probed(self, trials: Trials, base: Measurement, head: Measurement) -> Measurement:
        case = base.case
        search = ProbeSearch(trials, case, self._passed[case.benchmark, case.device, case.dtype, case.axes])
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


def _held_to_base(trials: Trials, head: Measurement) -> Measurement:
    for change, where in (("", ""), (SECOND_INPUT, "on a second input, ")):
        judgement = Judgement("outside", "base fails in another process")
        for attempt in trials.run([Probe(OWN_INPUT, head.case.size, change)]):
            if (judgement := trials.judge(attempt)).outcome in ("wrong", "less-accurate"):
                judgement = trials.confirm(attempt)
        reason = f"{where}its result differs from base's: {judgement.reason}"
        if judgement.outcome == "wrong":
            return Measurement(head.case, "wrong", reason, check=replace(head.check, error=judgement.error))
        if judgement.outcome == "less-accurate":
            head.check.loss = head.check.loss or reason
        elif judgement.outcome == "outside":
            doubt = f"{_NOT_COMPARED}: {judgement.reason or 'base does not agree with itself'}"
            if ReasonCode.UNCHECKED in head.codes or head.check.by_own_class:
                head.check.doubt = doubt
            else:
                head.check.notes.append(doubt)
            break
    return head
