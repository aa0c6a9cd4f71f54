"""Telling a case that is at fault from one that another worker keeps from a device, a lock or a port."""

import re
import time
from collections.abc import Sequence
from functools import partial

from kernelwatch.measuring.side import Separation, Side
from kernelwatch.measuring.timeouts import MOSTLY_WAITING
from kernelwatch.measuring.trial import Trial
from kernelwatch.model.cases import Case
from kernelwatch.model.errors import NOT_IN_COMMIT
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan

# How CUDA's, OpenCL's and SYCL's libraries say that another process has the device.
DEVICE_IS_TAKEN = re.compile(
    r"busy or unavailable|DEVICES?_?(UNAVAILABLE|NOT_AVAILABLE)|busy$", re.IGNORECASE
)
_CRASHED = re.compile(r"died of SIG(SEGV|ABRT|ILL|FPE)")
_MINDS_A_FORK = re.compile(r"\bfork", re.IGNORECASE)


def run_trial(sides: Sequence[Side], case: Case, observers: Sequence[str], plan: Plan) -> list[Measurement]:
    """A case that fails beside other workers is tried one process at a time, and stays so if that helps."""
    visit_with, known = partial(Trial, sides, case, observers, plan), sides[0].separations
    module = sides[0].module_of(case)
    visit = visit_with(known.get(module) or known.get(case, Separation.NONE))
    found, suspects = visit.run(), _suspects(case, visit)
    if visit.takes_the_gpu and len(sides) > 1:
        known.setdefault(case, Separation.FORKS)
    if not suspects or visit.separation is Separation.WORKERS or time.monotonic() >= plan.deadline:
        return found

    def was_chance() -> bool:
        """Which running apart must not excuse. But plain setups that write to one path collide by chance."""
        crashed = any(_CRASHED.search(each.reason or "") for each in suspects)
        if _is_a_plain_timing(case) and visit.separation is Separation.NONE and not crashed:
            return False
        return not _left_out(visit_with(visit.separation).run())

    if visit.had_bystanders and was_chance():  # first, since running apart ends them
        return found
    alone = visit_with(Separation.WORKERS).run()
    if _left_out(alone) >= _left_out(found):
        return alone
    if not visit.had_bystanders and was_chance():
        return found
    if len(sides) > 1:
        alone[-1].check_notes.append(
            f"ran one process at a time, because beside the other: {suspects[0].reason}"
        )
    if visit.failed_to_import or any(each.status == "timeout" for each in suspects):
        known[module] = Separation.WORKERS  # or its other cases would each fail, or wait as long
    elif visit.separation is Separation.FORKS or case.shares_process or any(map(_minds_a_fork, suspects)):
        known[case] = Separation.WORKERS
    else:
        known[case] = Separation.FORKS  # which saves the imports, if it suffices
    return alone


def _suspects(case: Case, visit: Trial) -> list[Measurement]:
    outcomes = visit.outcomes()
    differ = len({(each.status, each.reason) for each in outcomes}) > 1
    # One side's teardown may remove what both need, and so both may fail alike.
    is_plain_pair = _is_a_plain_timing(case) and len(outcomes) > 1
    had_company = differ or is_plain_pair or visit.had_bystanders

    def is_suspect(found: Measurement) -> bool:
        reason = found.reason or ""
        if reason.startswith(NOT_IN_COMMIT):
            return False
        if found.status == "failed":
            return had_company or _minds_a_fork(found)
        if found.status == "timeout":  # one that computed all the while would take as long again
            return had_company and MOSTLY_WAITING in reason
        return found.status == "skipped" and (
            differ or (had_company and bool(DEVICE_IS_TAKEN.search(reason)))
        )

    return list(filter(is_suspect, outcomes))


def _is_a_plain_timing(case: Case) -> bool:
    return case.is_plain and case.style == "timed"


def _minds_a_fork(found: Measurement) -> bool:
    return bool(_MINDS_A_FORK.search(found.reason or ""))


def _left_out(found: Sequence[Measurement]) -> int:
    return sum(each.status != "ok" for each in found)
