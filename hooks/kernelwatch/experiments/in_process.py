"""Timing runs in the caller's own process, which may be one of several that work in step."""

from collections.abc import Callable

from kernelwatch.measuring.scheduler import block_order
from kernelwatch.model.plan import Plan, Sampling, Schedule
from kernelwatch.model.timing import Timing
from kernelwatch.worker.devices import open_device
from kernelwatch.worker.timers.sampler import take_block
from kernelwatch.worker.timers.timer import CallTimer


def time_runs(
    step: Callable[[], object], steps: int, runs: int, start_run: Callable[[], None]
) -> list[float]:
    """The seconds a step in each run, on the CPU. A run is `start_run`, untimed, and then `steps` calls.

    There is no other call, not even a warm-up, so every MPI rank makes the same ones.
    """
    plan = Plan(sampling=Sampling(iters=1), schedule=Schedule(blocks=runs))
    timer, timing = CallTimer(open_device("cpu"), step, (start_run,)), Timing(steps, 0.0)
    for _ in block_order({step: timing}, plan.schedule):
        timing.extend(take_block(timer, plan, steps, timing.host_seconds))
    return timing.samples
