"""The measuring core: every command takes its cases through `measure`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from kernelwatch.measuring.collisions import run_trial
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import FIRST_CALL, Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.system.cache_folders import EXTENSIONS_FOLDER, last_compilation


def measure_cases(
    sides: Sequence[Side],
    cases: Iterable[Case],
    observers: Sequence[str] = (),
    plan: Plan | Callable[[Case], Plan] = Plan(),  # noqa: B008 (it is frozen)
) -> Iterator[list[Measurement]]:
    """Yields each case's measurements, one a side, as soon as they are made."""
    for case in cases:
        own = plan(case) if callable(plan) else plan
        found = _visit_with_warm_caches(sides, case, observers, own)
        if len({each.reruns_forward for each in found if each.timing}) > 1:  # all are timed in the same way
            found = run_trial(sides, case, observers, replace(own, keeps_graph=False))
        yield found


def _visit_with_warm_caches(
    sides: Sequence[Side], case: Case, observers: Sequence[str], plan: Plan
) -> list[Measurement]:
    """A visit that fills a lasting cache is made again, since another side or run finds the code there."""
    before = _compiled_by(sides)
    found = run_trial(sides, case, observers, plan)
    may_time_a_first_call = FIRST_CALL in observers or (case.is_plain and not plan.profilers)
    if may_time_a_first_call and all(each.timing for each in found) and _compiled_by(sides) != before:
        for side in sides:
            side.pool.retire(case.runtime)  # its import may have compiled too
        found = run_trial(sides, case, observers, plan)
    return found


def _compiled_by(sides: Sequence[Side]) -> list[list[int]]:
    return [
        last_compilation(side.project.settings.cache_dir, side.interpreter.variables.get(EXTENSIONS_FOLDER))
        for side in sides
    ]
