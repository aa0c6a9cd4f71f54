"""The measuring core: every command takes its cases through `measure`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.runner.collisions import visit_without_collisions
from kernelwatch.runner.side import Side


def measure(
    sides: Sequence[Side],
    cases: Iterable[Case],
    observers: Sequence[str] = (),
    plan: Plan | Callable[[Case], Plan] = Plan(),  # noqa: B008 (it is frozen)
) -> Iterator[list[Measurement]]:
    """Yields each case's measurements, one a side, as soon as they are made."""
    for case in cases:
        own = plan(case) if callable(plan) else plan
        found = visit_without_collisions(sides, case, observers, own)
        if len({each.reruns_forward for each in found if each.timing}) > 1:  # all are timed in the same way
            found = visit_without_collisions(sides, case, observers, replace(own, keeps_graph=False))
        yield found
