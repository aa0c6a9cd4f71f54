"""A case through a worker's own steps, in this process."""

from kernelwatch.measuring.scheduler import block_order
from kernelwatch.model.checks import CheckResult
from kernelwatch.model.errors import Skip, WrongResultError
from kernelwatch.model.measurements import OBSERVERS, Measurement
from kernelwatch.model.plan import Checking, Plan
from kernelwatch.worker.sources.timing_classes.open_case import OpenClassCase
from kernelwatch.worker.timers.sampler import warm_up

_TWO_CHECKS = Plan(checking=Checking(calls=0, seconds=0))


def _timing_of(trial):
    trial.get_ready()
    timing = warm_up(trial.timer, trial.plan)
    for _ in block_order({"here": timing}, trial.plan.schedule):
        timing.extend(trial.take_block(timing.number, timing.host_seconds))
    return timing


def measure_here(owner, case, plan=None, cache=None):
    """Without a plan, it is only checked."""
    try:
        trial = OpenClassCase(owner, case, plan or _TWO_CHECKS, OBSERVERS[-1:], cache)
        timing = plan and _timing_of(trial)
        found = trial.close()
    except WrongResultError as wrong:
        return Measurement(case, "wrong", str(wrong), check=CheckResult(error=wrong.error))
    except Skip as skip:
        return Measurement(case, "skipped", str(skip))
    found.timing = timing
    return found
