"""The values of one axis against each other: each is a side, and they are interleaved as two commits are."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from kernelwatch.formatting.terminal import progress
from kernelwatch.measuring.core import fallbacks_of, measure_cases
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import FIRST_AXES, AxisValue, Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import PAIRED_PLAN
from kernelwatch.model.timing import common_blocks
from kernelwatch.race.ranking import RankedCandidate, Ranking
from kernelwatch.verdicts.statistics import pair_log_ratio

MOST_SIDES = 6  # each holds its inputs, and a context on a GPU
_PLAN = PAIRED_PLAN.with_schedule(precision=0.005, shares_number=False)
_SECONDS_A_SIDE = 0.3  # of a trial, at the most


@dataclass
class RaceGroup:
    """The cases that differ only on the axis. The dicts are by a case's name."""

    name: str
    candidates: dict[str, tuple[Case, AxisValue]] = field(default_factory=dict)
    measurements: dict[str, list[Measurement]] = field(default_factory=lambda: defaultdict(list))
    ranking: Ranking = field(default_factory=Ranking)


def groups_over(axis: str, cases: Sequence[Case]) -> list[RaceGroup]:
    groups: dict[str, RaceGroup] = {}
    for case in cases:
        values: dict[str, AxisValue] = {**dict(zip(FIRST_AXES, case.params, strict=True)), **case.further}
        if axis == "variant" and axis not in values:  # the rivals share a kind of device
            values |= {"device": case.kind, "variant": case.variant}
        if axis in values:
            title = f"{case.title} backward" if case.is_backward else case.title
            rest = [
                str(value) if key in FIRST_AXES else f"{key}={value}"
                for key, value in values.items()
                if key != axis
            ]
            name = " ".join([title, *rest])
            groups.setdefault(name, RaceGroup(name)).candidates[case.name] = case, values[axis]
    if not groups:
        known = dict.fromkeys(["variant", *FIRST_AXES, *(each.name for case in cases for each in case.axes)])
        raise BadInputError(f"unknown axis {axis!r}; choose from: {', '.join(known)}")
    if not (contested := [group for group in groups.values() if len(group.candidates) > 1]):
        raise BadInputError(f"the selection leaves one value of {axis}; a race needs two or more")
    return contested


def race(sides: Sequence[Side], groups: Sequence[RaceGroup], cold_cache: bool) -> None:
    """Runs rounds until every group is ranked. After an interrupt, `results_of` tells what is known."""
    number, waiting = 1, {group.name: list(group.candidates) for group in groups}
    while racing := [group for group in groups if waiting[group.name]]:
        count = sum(len(waiting[group.name]) for group in racing)
        for group in progress(racing, f"Round {number}: {count} in the race"):
            _run_round(sides, group, waiting[group.name], cold_cache)
            waiting[group.name] = group.ranking.undecided()
        for side in sides:
            side.pool.close()
        number += 1


def _run_round(sides: Sequence[Side], group: RaceGroup, names: list[str], cold_cache: bool) -> None:
    """Times each candidate once, in batches if they outnumber the sides. One baseline is in every batch."""
    levels: dict[str, float] = {}
    while names:
        baseline = list(levels)[:1]
        free_sides = len(sides) - len(baseline)
        batch, names = baseline + names[:free_sides], names[free_sides:]
        timings = {}
        for name, measurement in zip(batch, _run_batch(sides, group, batch, cold_cache), strict=True):
            group.measurements[name].append(measurement)
            if measurement.timing:
                timings[name] = measurement.timing
            else:
                group.ranking.disqualify(name)
        if baseline and baseline[0] not in timings:  # the earlier batches then have no link to this one
            levels, names = {}, names + list(levels)[1:]
        blocks = common_blocks(timings.values())
        levels |= {
            name: pair_log_ratio(blocks[0], each)[0] for name, each in zip(timings, blocks, strict=True)
        }
    group.ranking.add_round(levels)


def _run_batch(
    sides: Sequence[Side], group: RaceGroup, batch: list[str], cold_cache: bool
) -> list[Measurement]:
    cases = [group.candidates[name][0] for name in batch]
    for side, case in zip(sides, cases, strict=False):
        side.substitutes = {cases[0]: case}
    plan = _PLAN.with_sampling(cold_cache=cold_cache).with_schedule(
        trial_seconds=_SECONDS_A_SIDE * len(batch)
    )
    if all(earlier := [group.measurements[name] for name in batch]):  # each has been checked once
        fallbacks = fallbacks_of(first for first, *_ in earlier)
        plan = replace(plan.with_checking(uses_reference=False), fallbacks=fallbacks)
    (measurements,) = measure_cases(sides[: len(batch)], cases[:1], (), plan)
    sides[0].pool.suspend()
    return measurements


def results_of(group: RaceGroup) -> Iterator[RankedCandidate]:
    """A row for each candidate of the group, the fastest first."""
    places = group.ranking.places()
    timings = {name: [each.timing for each in group.measurements[name] if each.timing] for name in places}
    by_events = all(timing.timer == "events" for rounds in timings.values() for timing in rounds)
    for name in dict.fromkeys([*places, *group.candidates]):
        measurements = group.measurements[name]
        row = RankedCandidate(name=name, value=group.candidates[name][1], group=group.name)
        row.notes = list(dict.fromkeys(note for each in measurements for note in each.notes))
        if name in places:
            row.place, row.rounds = places[name], group.ranking.rounds_of(name)
            row.ratio, row.low, row.high = group.ranking.ratio(name, next(iter(places)))
            row.seconds = median(
                min(block)
                for timing in timings[name]
                for block in (timing.event_blocks if by_events else timing.host_blocks)
            )
        elif measurements and not measurements[-1].timing:
            row.status, row.reason = measurements[-1].status, measurements[-1].reason
        else:
            row.status, row.reason = "skipped", "the race was interrupted"
        yield row
