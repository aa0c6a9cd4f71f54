"""The measuring core: every command takes its cases through `measure_cases`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from kernelwatch.measuring.collisions import run_trial
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import FIRST_CALL, Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.system.cache_folders import EXTENSIONS_FOLDER, last_compilation


def measure_cases(
    sides: Sequence[Side],
    cases: Iterable[Case],
    observers: Sequence[str] = (),
    plan: Plan | Callable[[Case], Plan] = Plan(),  # noqa: B008 (it is frozen)
) -> Iterator[list[Measurement]]:
    """Yields each case's measurements, one a side, as soon as they are made."""
    for case in cases:
        yield _measure_alike(sides, case, observers, plan(case) if callable(plan) else plan)


def fallbacks_of(measurements: Iterable[Measurement]) -> frozenset[str]:
    """Every fallback that any timed measurement needed, or that one has asked for."""
    needy = (each for each in measurements if each.timing or ReasonCode.NEEDS_FALLBACK in each.codes)
    return frozenset().union(*(each.conditions.fallbacks for each in needy))


def _measure_alike(
    sides: Sequence[Side], case: Case, observers: Sequence[str], plan: Plan
) -> list[Measurement]:
    """If one side needs a fallback that another did without, the trial is repeated with it on all."""
    measurements = _measure_with_warm_caches(sides, case, observers, plan)
    while True:
        needed = fallbacks_of(measurements)
        are_alike = all(each.conditions.fallbacks == needed for each in measurements if each.timing)
        are_alike &= not any(ReasonCode.NEEDS_FALLBACK in each.codes for each in measurements)
        if are_alike or needed <= plan.fallbacks:
            return measurements
        plan = replace(plan, fallbacks=plan.fallbacks | needed)
        repeated = zip(measurements, _measure_with_warm_caches(sides, case, observers, plan), strict=True)
        # A failure stands, since a kernel that is wrong now and then may pass the second time.
        measurements = [first if first.is_failure else again for first, again in repeated]


def _measure_with_warm_caches(
    sides: Sequence[Side], case: Case, observers: Sequence[str], plan: Plan
) -> list[Measurement]:
    """Runs a trial, and again if it filled a persistent compile cache, where others would get a hit."""
    before = _last_compilations(sides)
    measurements = run_trial(sides, case, observers, plan)
    times_compilation = FIRST_CALL in observers or (
        case.source.may_time_compilation and not plan.observing.profilers
    )
    if (
        times_compilation
        and all(each.timing for each in measurements)
        and _last_compilations(sides) != before
    ):
        for side in sides:
            side.pool.retire(case.runtime)  # its import may have compiled too
        return run_trial(sides, case, observers, plan)
    return measurements


def _last_compilations(sides: Sequence[Side]) -> list[list[int]]:
    return [
        last_compilation(side.project.settings.cache_dir, side.interpreter.variables.get(EXTENSIONS_FOLDER))
        for side in sides
    ]
