from kernelwatch.model.cases import Case
from kernelwatch.model.plan import Checking, Plan, Sampling
from kernelwatch.model.sources import TIMING_CLASSES
from support.trials import measure_here

BRIEF = Plan(sampling=Sampling(warmup=1, warmup_seconds=0, iters=5), checking=Checking(calls=2))


def measured(owner, method="time_forward", plan=None, device=None, dtype="float32", size="16x24"):
    case = Case(
        f"toy.Toy.{method}", 0, "toy", device or owner.params[0][0], dtype, size, source=TIMING_CLASSES
    )
    return measure_here(owner, case, plan)
