"""The measuring core: every command takes its cases through `measure`."""

import os
import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from kernelwatch.model.cases import Case
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.descriptions import Description
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.runner.hardware.processor import BUSY_LOAD, busy_seconds, usable_cores
from kernelwatch.runner.side import Side
from kernelwatch.verdicts.statistics import are_positive, pair_log_ratio

_MOST_CORES = 4096
# A plain benchmark's setup may write to a fixed path, so the sides overlap only in one that is long.
_HEAD_START_SECONDS = 0.15
_FEWEST_ALTERNATIONS = 6  # fewer tell nothing of their own noise
_SHORTEST_LOAD_SECONDS = 0.2


def measure(
    sides: Sequence[Side],
    cases: Iterable[Case],
    observers: Sequence[str] = (),
    plan: Plan | Callable[[Case], Plan] = Plan(),  # noqa: B008 (it is frozen)
) -> Iterator[list[Measurement]]:
    """Yields each case's measurements, one a side, as soon as they are made."""
    for case in cases:
        own = plan(case) if callable(plan) else plan
        found = _Visit(sides, case, observers, own).run()
        if len({each.reruns_forward for each in found if each.timing}) > 1:  # all are timed in the same way
            found = _Visit(sides, case, observers, replace(own, keeps_graph=False)).run()
        yield found


class _Visit:
    """One case on every side: all set it up, warm it up, take turns and tear it down."""

    def __init__(self, sides: Sequence[Side], case: Case, observers: Sequence[str], plan: Plan) -> None:
        self._sides, self._case, self._observers, self._plan = sides, case, observers, plan
        self._created = time.monotonic()
        self._own: dict[Side, tuple[Case, str | None]] = {}
        self._timings: dict[Side, Timing] = {}
        self._ceilings: dict[Side, Ceilings | None] = {}
        self._sights: dict[Side, dict[str, list[Any]]] = {side: {} for side in sides}
        self._ended: dict[Side, Measurement] = {}
        self._closed: dict[Side, Measurement] = {}  # of sides that are set up anew for each turn
        for side in sides:
            if isinstance(admitted := side.admit(case, plan), Measurement):
                self._ended[side] = admitted
            else:
                self._own[side] = admitted
                self._ceilings[side] = side.ceilings(admitted[0].place) if plan.roofline else None
            if len(sides) > 1:
                side.pool.suspend()
        # In exclusive-process mode only one side can have the GPU at a time.
        devices = (side.devices.get(own.place) for side, (own, _) in self._own.items())
        on_gpu = plan.apart or any(isinstance(each, Description) and each.is_gpu for each in devices)
        is_exclusive = sides[0].options.cuda_exclusive or (plan.apart and not case.is_plain)
        self._shares_a_gpu = on_gpu and len(self._own) > 1 and is_exclusive

    def run(self) -> list[Measurement]:
        if self._own:
            started, others = time.monotonic(), self._others_seconds()
            (self._time if self._case.style == "timed" else self._read_values)()
            seconds = time.monotonic() - started
            capacity = max(seconds, _SHORTEST_LOAD_SECONDS) * len(usable_cores())
            load = (self._others_seconds() - others) / capacity
            for side, found in self._ended.items():
                found.wall_seconds, found.was_busy = seconds, load > BUSY_LOAD and side in self._timings
                if found.status == "ok" and (timing := self._timings.get(side)) and timing.host_turns:
                    found.timing = timing
        for side, found in self._ended.items():
            found.sights = self._sights[side]
            found.cache = "cold" if self._plan.cold_cache else "warm"
            if isinstance(device := side.devices.get(found.case.place), Description):
                found.device, found.ceilings = device, self._ceilings.get(side)
        return [self._ended[side] for side in self._sides]

    def _read_values(self) -> None:
        """One call a side, in a process of its own as under asv."""
        if self._case.style == "value":  # a peak includes that of the import
            self._load()
            self._ask_each("open", self._opening)
        for side in self._live():
            side.pool.retire(self._case.runtime)
            self._ask(side, "open", *self._opening(side))
            side.pool.retire(self._case.runtime)

    def _time(self) -> None:
        plan, is_apart = self._plan, self._plan.apart or self._shares_a_gpu
        ask = self._ask_alone if is_apart else self._ask
        if is_apart:
            for side in self._sides:
                side.pool.close()
                side.note_unforked()
        elif self._case.is_plain or plan.watches_imports:
            self._load()
        if not is_apart:
            self._ask_together("open", self._opening, _HEAD_START_SECONDS * self._case.is_plain)
        first_core = random.randrange(_MOST_CORES) if plan.is_paired else None
        for side in self._live() if plan.turns or is_apart else ():
            if timing := ask(side, "warm_up", first_core):
                self._timings[side] = timing
        if plan.is_paired and plan.shares_number:  # both commits are read in the same way
            for timing in self._timings.values():
                timing.number = max(self._timings.values(), key=lambda each: each.host_seconds).number
        self._take_turns(ask)
        for observer in plan.studies:
            for side in self._live():
                if (sight := ask(side, "study", observer)) is not None and side not in self._ended:
                    self._sights[side].setdefault(observer, []).append(sight)
        if is_apart:
            self._ended |= {side: self._closed[side] for side in self._live()}
        self._ask_each("close", lambda side: ())

    def _load(self) -> None:
        sides = self._live()
        for side in sides:
            observers = self._observers if self._plan.watches_imports else ()
            side.start_loading(self._own[side][0], observers, self._plan.traced_folders)
        for side in sides:
            if not self._finish(side):
                side.note_unforked()

    def _take_turns(self, ask: Callable[..., Any]) -> None:
        """The order is reversed every other time, which cancels a drift.

        A commit that is left alone ends its two turns, so a fault that both have shows on both.
        """
        plan, started, taken, order = self._plan, time.monotonic(), 0, self._live()
        while taken < plan.turns or (plan.is_paired and (taken % 2 or self._wants_more(started))):
            order = order[::-1] if taken % 2 else self._live()
            for side in (side for side in order if side not in self._ended):
                timing = self._timings[side]
                if turn := ask(side, "take_turn", timing.number, timing.host_seconds):
                    timing.extend(turn)
            taken += 1

    def _wants_more(self, started: float) -> bool:
        seconds = time.monotonic() - started
        timings = [self._timings[side] for side in self._sides if side not in self._ended]
        spared = max(0, self._plan.usual_start_seconds - (started - self._created))
        if len(timings) < 2 or seconds >= self._plan.visit_seconds - spared:
            return False
        if len(timings[0].host_turns) < _FEWEST_ALTERNATIONS or seconds < self._plan.shortest_visit_seconds:
            return True
        by_events = all(timing.timer == "events" for timing in timings)
        first, *others = (timing.event_turns if by_events else timing.host_turns for timing in timings)
        precision = self._plan.precision or 0
        return any(
            not are_positive(first, own) or pair_log_ratio(first, own)[1] > precision for own in others
        )

    def _opening(self, side: Side) -> tuple[object, ...]:
        (case, cache_dir), plan = self._own[side], self._plan
        if plan.planted is not None and side is not self._sides[-1]:
            plan = replace(plan, planted=0.0)
        return case, plan, self._observers, cache_dir

    def _live(self) -> list[Side]:
        """The sides still in the case, in a random order: no habit of the harness can favour one."""
        live = [side for side in self._sides if side not in self._ended]
        return random.sample(live, len(live))

    def _ask(self, side: Side, task: str, *arguments: object) -> Any:
        """None once the case is over on that side."""
        if side in self._ended:
            return None
        side.pool.wake(self._own[side][0].runtime).start(task, *arguments)
        return self._finish(side)

    def _ask_together(
        self, task: str, arguments: Callable[[Side], tuple[object, ...]], head_start: float = 0.0
    ) -> None:
        sides = self._live()
        for side in sides:
            (worker := side.pool.wake(self._own[side][0].runtime)).start(task, *arguments(side))
            worker.wait_up_to(head_start)
        for side in sides:
            self._finish(side)

    def _ask_each(self, task: str, arguments: Callable[[Side], tuple[object, ...]]) -> None:
        """At the same time, but for a plain benchmark, which may use a fixed path or read a clock."""
        if self._case.is_plain:
            for side in self._live():
                self._ask(side, task, *arguments(side))
        else:
            self._ask_together(task, arguments)

    def _ask_alone(self, side: Side, task: str, *arguments: object) -> Any:
        """For a case that holds a file, a port or a whole GPU."""
        self._ask(side, "open", *self._opening(side))
        answer = self._ask(side, task, *arguments)
        self._ask(side, "close")
        if answer is not None and self._ended[side].status == "ok":
            self._closed.setdefault(side, self._ended.pop(side))
        if self._shares_a_gpu:
            side.pool.close()
        return answer

    def _finish(self, side: Side) -> Any:
        answer = side.finish(self._own[side][0], self._plan.timeout, self._plan.deadline)
        if len(self._sides) > 1:
            side.pool.suspend()
        if isinstance(answer, Measurement):
            self._ended[side] = answer
            return None
        return answer

    def _others_seconds(self) -> float:
        """The running total of processor time that was neither this process's nor its workers'."""
        return busy_seconds() - sum(os.times()[:4]) - sum(side.pool.cpu_seconds() for side in self._sides)
