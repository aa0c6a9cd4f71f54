"""One case on every side: all set it up, warm it up, take turns and tear it down."""

import os
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kernelwatch.measuring.hardware.processor import BUSY_LOAD, busy_seconds, usable_cores
from kernelwatch.measuring.pool import close_pools, pools_with_workers
from kernelwatch.measuring.side import Separation, Side
from kernelwatch.model.cases import Case
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.process_state import ProcessState
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.statistics import are_positive, pair_log_ratio

_MOST_CORES = 4096
# A plain benchmark's setup may write to a fixed path, so the sides overlap only in one that is long.
_HEAD_START_SECONDS = 0.15
_FEWEST_ALTERNATIONS = 6  # fewer tell nothing of their own noise
_SHORTEST_LOAD_SECONDS = 0.2
_FAR_SLOWER = 10  # a side that is so much slower than the one before it need not make as many calls


class Trial:
    def __init__(
        self, sides: Sequence[Side], case: Case, observers: Sequence[str], plan: Plan, separation: Separation
    ) -> None:
        self._sides, self._case, self._observers, self._plan = sides, case, observers, plan
        self.failed_to_import = False
        self.takes_the_gpu = False
        self._created = time.monotonic()
        self._own: dict[Side, tuple[Case, str | None]] = {}
        self._timings: dict[Side, Timing] = {}
        self._ceilings: dict[Side, Ceilings | None] = {}
        self._profiles: dict[Side, dict[str, list[Any]]] = {side: {} for side in sides}
        self._ended: dict[Side, Measurement] = {}
        for side in sides:
            if isinstance(admitted := side.admit(case, plan), Measurement):
                self._ended[side] = admitted
            else:
                self._own[side] = admitted
                self._ceilings[side] = side.ceilings(admitted[0].place) if plan.roofline else None
            if len(sides) > 1:
                side.pool.suspend()
        devices = (side.devices.get(own.place) for side, (own, _) in self._own.items())
        self._is_on_a_gpu = any(isinstance(each, DeviceDescription) and each.is_gpu for each in devices)
        others = pools_with_workers() - {side.pool for side in self._own}
        self.separation, self.had_bystanders = separation, bool(others)
        if sides[0].options.cuda_exclusive and self._is_on_a_gpu:  # only one process can have it at a time
            close_pools(others)
            self.separation = Separation.WORKERS if len(self._own) > 1 else separation

    def outcomes(self) -> list[Measurement]:
        """Of the sides that have the case and its device."""
        return [self._ended[side] for side in self._own]

    def run(self) -> list[Measurement]:
        if self._own:
            started, others = time.monotonic(), self._others_seconds()
            if self._case.style == "peak":
                self._read_peaks()
            else:
                (self._run_together if self.separation is Separation.NONE else self._run_apart)()
            seconds = time.monotonic() - started
            capacity = max(seconds, _SHORTEST_LOAD_SECONDS) * len(usable_cores())
            load = (self._others_seconds() - others) / capacity
            for side, found in self._ended.items():
                found.wall_seconds, found.was_busy = seconds, load > BUSY_LOAD and side in self._timings
                if found.status == "ok" and (timing := self._timings.get(side)) and timing.host_blocks:
                    found.timing = timing
        for side, found in self._ended.items():
            found.profiles = self._profiles[side]
            found.cache = "cold" if self._plan.cold_cache else "warm"
            if isinstance(device := side.devices.get(found.case.place), DeviceDescription):
                found.device, found.ceilings = device, self._ceilings.get(side)
        return [self._ended[side] for side in self._sides]

    def _read_peaks(self) -> None:
        """A peak includes that of the import, so each side gets a new worker."""
        self.separation = Separation.WORKERS
        close_pools(pools_with_workers())
        for side in self._live():
            self._ask(side, "open", *self._opening(side))
            side.pool.close()

    def _run_together(self) -> None:
        self._load(self._live())
        if not self._is_crowded():
            self._open()
        if self._is_crowded():
            self._start_again_apart()
            return
        first_core = self._draw_a_core()
        for side in self._live() if self._plan.turns else ():
            if timing := self._ask(side, "warm_up", first_core):
                self._timings[side] = timing
        if self._plan.is_paired and self._plan.shares_number:  # both commits are read in the same way
            for timing in self._timings.values():
                timing.number = max(self._timings.values(), key=lambda each: each.host_seconds).number
        self._take_turns()
        self._study(self._live())
        # A plain benchmark may use a fixed path, and a check needs room on a GPU.
        if self._case.is_plain or self._is_on_a_gpu:
            for side in self._live():
                self._ask(side, "close")
        else:
            self._ask_together("close", lambda side: ())

    def _is_crowded(self) -> bool:
        return self.takes_the_gpu and (len(self._own) > 1 or self.had_bystanders)

    def _start_again_apart(self) -> None:
        close_pools(pools_with_workers())
        self._ended = {side: found for side, found in self._ended.items() if side not in self._own}
        self.separation, self.failed_to_import = Separation.WORKERS, False
        self._run_apart()

    def _run_apart(self) -> None:
        """One process at a time, which takes all its turns in a row, since starting one may take seconds."""
        first_core, turns = self._draw_a_core(), dict[Side, list[Timing]]()
        for side in self._live():
            if self.separation is Separation.WORKERS:
                close_pools(pools_with_workers())
            self._load([side])
            self._ask(side, "open", *self._opening(side))
            if self._plan.turns and (timing := self._ask(side, "warm_up", first_core)):
                earlier = next(iter(self._timings.values()), timing)
                if self._plan.shares_number and earlier.number < _FAR_SLOWER * timing.number:
                    timing.number = earlier.number
                self._timings[side] = timing
                own = self._turns_in_a_row(side, min(map(len, turns.values()), default=None))
                turns |= {} if side in self._ended else {side: own}
            self._study([side])
            self._ask(side, "close")
        for together in zip(*turns.values(), strict=False):
            for side, turn in zip(turns, together, strict=True):
                self._timings[side].extend(turn)
        if self.separation is Separation.WORKERS:
            close_pools(pools_with_workers())

    def _turns_in_a_row(self, side: Side, wanted: int | None) -> list[Timing]:
        """The first side fills its share of the visit, and the others take as many turns."""
        timing, turns = self._timings[side], list[Timing]()
        seconds = self._plan.trial_seconds / len(self._own) * (_FAR_SLOWER if wanted else 1)
        end = time.monotonic() + seconds
        while len(turns) < self._plan.turns or (len(turns) != wanted and time.monotonic() < end):
            if not (turn := self._ask(side, "take_block", timing.number, timing.host_seconds)):
                break
            turns.append(turn)
        return turns

    def _load(self, sides: Sequence[Side]) -> None:
        """At the same time only where the module is known to start no thread, and so no work on a GPU."""
        plan, cases = self._plan, {side: self._own[side][0] for side in sides}
        for side, case in cases.items():
            side.start_worker_for(case, plan)
        if not plan.watches_imports and all(case.shares_process for case in cases.values()):
            return
        observers = self._observers if plan.watches_imports else ()
        may_fork = self.separation is not Separation.WORKERS

        def loading(side: Side) -> tuple[object, ...]:
            return cases[side], observers, plan.traced_folders, may_fork

        modules = {side: side.module_of(case) for side, case in cases.items()}
        if len(sides) > 1 and all(
            cases[side].shares_process or modules[side] in side.overlapping for side in sides
        ):
            self._ask_together("load", loading)
        else:
            states = [self._ask(side, "load", *loading(side)) for side in sides]
            if len(sides) > 1 and all(each and each.forks for each in states):
                for side in sides:
                    side.overlapping.add(modules[side])
        self.failed_to_import |= any(side in self._ended for side in sides)

    def _open(self) -> None:
        """A tuner times its candidates in the first call, so the sides take turns unless none can run."""
        cases = {side: self._own[side][0] for side in self._live()}
        if not self._is_on_a_gpu and all(
            case.shares_process or case in side.overlapping for side, case in cases.items()
        ):
            self._ask_together("open", self._opening, _HEAD_START_SECONDS * self._case.is_plain)
        else:
            states = [
                self._ask(side, "open", *self._opening(side)) for side in cases if not self._is_crowded()
            ]
            if all(each and each.only_compiles for each in states):
                for side, case in cases.items():
                    side.overlapping.add(case)

    def _draw_a_core(self) -> int | None:
        return random.randrange(_MOST_CORES) if self._plan.is_paired else None

    def _study(self, sides: Sequence[Side]) -> None:
        for observer in self._plan.profilers:
            for side in sides:
                if (profile := self._ask(side, "study", observer)) is not None:
                    self._profiles[side].setdefault(observer, []).append(profile)

    def _take_turns(self) -> None:
        """The order is reversed every other time, which cancels a drift.

        A commit that is left alone ends its two turns, so a fault that both have shows on both.
        """
        plan, started, taken, order = self._plan, time.monotonic(), 0, self._live()
        while taken < plan.turns or (plan.is_paired and (taken % 2 or self._wants_more(started))):
            order = order[::-1] if taken % 2 else self._live()
            for side in (side for side in order if side not in self._ended):
                timing = self._timings[side]
                if turn := self._ask(side, "take_block", timing.number, timing.host_seconds):
                    timing.extend(turn)
            taken += 1

    def _wants_more(self, started: float) -> bool:
        seconds = time.monotonic() - started
        timings = [self._timings[side] for side in self._sides if side not in self._ended]
        spared = max(0, self._plan.usual_start_seconds - (started - self._created))
        if len(timings) < 2 or seconds >= self._plan.trial_seconds - spared:
            return False
        if len(timings[0].host_blocks) < _FEWEST_ALTERNATIONS or seconds < self._plan.shortest_trial_seconds:
            return True
        by_events = all(timing.timer == "events" for timing in timings)
        first, *others = (timing.event_blocks if by_events else timing.host_blocks for timing in timings)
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

    def _finish(self, side: Side) -> Any:
        answer = side.finish(self._own[side][0], self._plan.timeout, self._plan.deadline)
        if len(self._sides) > 1:
            side.pool.suspend()
        if isinstance(answer, Measurement):
            self._ended[side] = answer
            return None
        self.takes_the_gpu |= isinstance(answer, ProcessState) and answer.takes_the_gpu
        return answer

    def _others_seconds(self) -> float:
        """The running total of processor time that was neither this process's nor its workers'."""
        return busy_seconds() - sum(os.times()[:4]) - sum(side.pool.cpu_seconds() for side in self._sides)
