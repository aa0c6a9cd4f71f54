"""Telling a case's own failure from a collision with another worker over a device, a lock or a port."""

from collections.abc import Sequence
from functools import partial

from kernelwatch.measuring.side import Isolation, Side
from kernelwatch.measuring.trial import Trial
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.reasons import ReasonCode


def run_trial(sides: Sequence[Side], case: Case, observers: Sequence[str], plan: Plan) -> list[Measurement]:
    """Runs a trial. A case that fails beside other workers is retried, and kept isolated if that helps."""
    new_trial, isolations = partial(Trial, sides, case, observers, plan), sides[0].isolations
    module = sides[0].module_of(case)
    trial = new_trial(isolations.get(module) or isolations.get(case, Isolation.NONE))
    together, suspects = trial.run(), _possible_collisions(case, trial)
    if trial.takes_the_gpu and len(sides) > 1:
        isolations.setdefault(case, Isolation.FORKS)
    if not suspects or trial.isolation is Isolation.WORKERS:
        return together

    def is_flaky() -> bool:
        """Whether the same trial passes the second time. A pass in isolation must not excuse such a case.

        But setups that write to one path collide only now and then, and are not at fault for it.
        """
        crashed = any(ReasonCode.CRASHED in each.codes for each in suspects)
        if _may_collide_on_files(case) and trial.isolation is Isolation.NONE and not crashed:
            return False
        return not _count_not_ok(new_trial(trial.isolation).run())

    if trial.had_bystanders and is_flaky():  # asked first, since isolation ends the bystanders
        return together
    isolated = new_trial(Isolation.WORKERS).run()
    if _count_not_ok(isolated) >= _count_not_ok(together):
        return isolated
    if not trial.had_bystanders and is_flaky():
        return together
    if len(sides) > 1:
        isolated[-1].run_notes.append(
            f"ran one process at a time, because beside the other: {suspects[0].reason}"
        )
    refuses_fork = any(ReasonCode.REFUSES_FORK in each.codes for each in suspects)
    if trial.failed_to_import or any(each.status == "timeout" for each in suspects):
        isolations[module] = Isolation.WORKERS  # or its other cases would each fail, or wait as long
    elif trial.isolation is Isolation.FORKS or case.shares_process or refuses_fork:
        isolations[case] = Isolation.WORKERS
    else:
        isolations[case] = Isolation.FORKS  # which saves the imports, if it suffices
    return isolated


def _possible_collisions(case: Case, trial: Trial) -> list[Measurement]:
    outcomes = trial.outcomes()
    sides_differ = len({(each.status, each.reason) for each in outcomes}) > 1
    # One side's teardown may remove a file that both need, and so both may fail alike.
    share_files = _may_collide_on_files(case) and len(outcomes) > 1
    may_have_collided = sides_differ or share_files or trial.had_bystanders

    def is_suspect(outcome: Measurement) -> bool:
        if ReasonCode.NOT_IN_COMMIT in outcome.codes:
            return False
        if outcome.status == "failed":
            return may_have_collided or ReasonCode.REFUSES_FORK in outcome.codes
        if outcome.status == "timeout":  # a case that was busy, not blocked, would only time out again
            return may_have_collided and ReasonCode.BLOCKED in outcome.codes
        if outcome.status == "skipped":
            return sides_differ or (may_have_collided and ReasonCode.DEVICE_TAKEN in outcome.codes)
        return False

    return list(filter(is_suspect, outcomes))


def _may_collide_on_files(case: Case) -> bool:
    """Whether two sides may write to one file at once. Not for a tracked value, which runs in one step."""
    return case.source.may_use_fixed_paths and case.style == "timed"


def _count_not_ok(measurements: Sequence[Measurement]) -> int:
    return sum(each.status != "ok" for each in measurements)
