"""The values of one axis against each other: each is a side, and they take turns as two commits do."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import median

from kernelwatch.formatting.terminal import progress
from kernelwatch.gate.gate import PAIRED_PLAN
from kernelwatch.measuring.core import measure_cases
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import FIRST_AXES, AxisValue, Case
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.measurements import Measurement
from kernelwatch.race.ranking import RankedCandidate, Ranking
from kernelwatch.verdicts.statistics import pair_log_ratio

MOST_SIDES = 6  # each holds its inputs, and a context on a GPU
_PLAN = replace(PAIRED_PLAN, precision=0.005, shares_number=False)
_SECONDS_A_SIDE = 0.3  # of a visit, at the most


@dataclass
class RaceGroup:
    """The cases that differ only on the axis."""

    name: str
    candidates: dict[str, tuple[Case, AxisValue]] = field(default_factory=dict)
    found: dict[str, list[Measurement]] = field(default_factory=lambda: defaultdict(list))
    ranking: Ranking = field(default_factory=Ranking)


def groups_over(axis: str, cases: Sequence[Case]) -> list[RaceGroup]:
    groups: dict[str, RaceGroup] = {}
    for case in cases:
        values: dict[str, AxisValue] = {**dict(zip(FIRST_AXES, case.params, strict=True)), **case.further}
        if axis == "variant" and axis not in values:  # the rivals share a kind of device
            values |= {"device": case.kind, "variant": case.variant}
        if axis in values:
            rest = [
                str(each) if key in FIRST_AXES else f"{key}={each}"
                for key, each in values.items()
                if key != axis
            ]
            name = " ".join([case.title + " backward" * case.is_backward, *rest])
            groups.setdefault(name, RaceGroup(name)).candidates[case.name] = case, values[axis]
    if not groups:
        known = dict.fromkeys(["variant", *FIRST_AXES, *(each.name for case in cases for each in case.axes)])
        raise BadInputError(f"unknown axis {axis!r}; choose from: {', '.join(known)}")
    if not (contested := [group for group in groups.values() if len(group.candidates) > 1]):
        raise BadInputError(f"the selection leaves one value of {axis}; a race needs two or more")
    return contested


def race(sides: Sequence[Side], groups: Sequence[RaceGroup], cold_cache: bool) -> None:
    """May be interrupted at any point; `results_of` then tells what is known."""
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
    """More entrants than sides run in heats, and one of them runs in every heat."""
    levels: dict[str, float] = {}
    while names:
        pacer = list(levels)[:1]
        heat, names = pacer + names[: len(sides) - len(pacer)], names[len(sides) - len(pacer) :]
        timings = {}
        for name, found in zip(heat, _run_heat(sides, group, heat, cold_cache), strict=True):
            group.found[name].append(found)
            if found.timing:
                timings[name] = found.timing
            else:
                group.ranking.disqualify(name)
        by_events = all(timing.timer == "events" for timing in timings.values())
        turns = {name: each.event_blocks if by_events else each.host_blocks for name, each in timings.items()}
        if pacer and pacer[0] not in turns:  # it failed this time, so the earlier heats have no link to this
            levels, names = {}, names + list(levels)[1:]
        levels |= {name: pair_log_ratio(next(iter(turns.values())), own)[0] for name, own in turns.items()}
    group.ranking.add_round(levels)


def _run_heat(
    sides: Sequence[Side], group: RaceGroup, heat: list[str], cold_cache: bool
) -> list[Measurement]:
    cases, earlier = [group.candidates[name][0] for name in heat], [group.found[name] for name in heat]
    for side, case in zip(sides, cases, strict=False):
        side.stand_ins = {cases[0]: case}
    plan = replace(
        _PLAN,
        check=not all(earlier),
        remembers=any(each[0].remembers for each in earlier) if all(earlier) else None,
        cold_cache=cold_cache,
        trial_seconds=_SECONDS_A_SIDE * len(heat),
    )
    (found,) = measure_cases(sides[: len(heat)], cases[:1], (), plan)
    sides[0].pool.suspend()
    return found


def results_of(group: RaceGroup) -> Iterator[RankedCandidate]:
    """The fastest first."""
    places = group.ranking.places()
    by_events = all(
        each.timing.timer == "events" for name in places for each in group.found[name] if each.timing
    )
    for name in dict.fromkeys([*places, *group.candidates]):
        visits = group.found[name]
        row = RankedCandidate(name=name, value=group.candidates[name][1], group=group.name)
        row.notes = list(dict.fromkeys(note for each in visits for note in each.notes))
        if name in places:
            row.place, row.rounds = places[name], group.ranking.rounds_of(name)
            row.ratio, row.low, row.high = group.ranking.ratio(name, next(iter(places)))
            timings = (each.timing for each in visits if each.timing)
            row.seconds = median(
                min(turn)
                for each in timings
                for turn in (each.event_blocks if by_events else each.host_blocks)
            )
        elif visits and not visits[-1].timing:
            row.status, row.reason = visits[-1].status, visits[-1].reason
        else:
            row.status, row.reason = "skipped", "the race was interrupted"
        yield row
