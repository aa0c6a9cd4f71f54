"""A trial is one case on every side: all set it up, warm it up, take blocks of samples and tear it down."""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from kernelwatch.measuring.hardware.load import LoadWatch
from kernelwatch.measuring.pool import close_pools, pools_with_workers
from kernelwatch.measuring.scheduler import block_order
from kernelwatch.measuring.side import Isolation, Side
from kernelwatch.model.cases import Case
from kernelwatch.model.ceilings import Ceilings
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan, Schedule
from kernelwatch.model.process_state import ProcessState
from kernelwatch.model.timing import Timing

_MOST_CORES = 4096
# Where a setup may write to a fixed path, the next side starts this much later, so only long ones overlap.
_HEAD_START_SECONDS = 0.15
_FAR_SLOWER = 10  # a side this many times slower than the first need not make as many calls a sample


class Trial:
    def __init__(
        self, sides: Sequence[Side], case: Case, observers: Sequence[str], plan: Plan, isolation: Isolation
    ) -> None:
        self._sides, self._case, self._observers, self._plan = sides, case, observers, plan
        self.failed_to_import = False
        self.takes_the_gpu = False
        self._created = time.monotonic()
        self._cases: dict[Side, Case] = {}  # each side's version of the case, if it can run it
        self._cache_dirs: dict[Side, str | None] = {}
        self._timings: dict[Side, Timing] = {}
        self._ceilings: dict[Side, Ceilings | None] = {}
        self._profiles: dict[Side, dict[str, list[Any]]] = {side: {} for side in sides}
        self._profile_seconds = 0.0
        self._ended: dict[Side, Measurement] = {}
        for side in sides:
            self._admit(side)
        devices = (side.devices.get(case.place) for side, case in self._cases.items())
        self._is_on_a_gpu = any(isinstance(each, DeviceDescription) and each.is_gpu for each in devices)
        bystanders = pools_with_workers() - {side.pool for side in self._cases}
        self.isolation, self.had_bystanders = isolation, bool(bystanders)
        if sides[0].options.cuda_exclusive and self._is_on_a_gpu:  # only one process can have it at a time
            close_pools(bystanders)
            if len(self._cases) > 1:
                self.isolation = Isolation.WORKERS

    def outcomes(self) -> list[Measurement]:
        """The measurements of the sides that have the case and its device."""
        return [self._ended[side] for side in self._cases]

    def run(self) -> list[Measurement]:
        if self._cases:
            started = time.monotonic()
            load = LoadWatch(lambda: sum(side.pool.cpu_seconds() for side in self._sides))
            if self._case.style == "peak":
                self._read_peaks()
            elif self.isolation is Isolation.NONE:
                self._run_together()
            else:
                self._run_isolated()
            seconds, was_busy = time.monotonic() - started, load.was_busy()
            for side, measurement in self._ended.items():
                timing = self._timings.get(side)
                measurement.wall_seconds = seconds
                measurement.conditions.was_busy = was_busy and timing is not None
                if measurement.status == "ok" and timing and timing.host_blocks:
                    measurement.timing = timing
        for side, measurement in self._ended.items():
            measurement.profiles, conditions = self._profiles[side], measurement.conditions
            measurement.profile_seconds = self._profile_seconds
            conditions.cache = "cold" if self._plan.sampling.cold_cache else "warm"
            if isinstance(device := side.devices.get(measurement.case.place), DeviceDescription):
                conditions.device, conditions.ceilings = device, self._ceilings.get(side)
        return [self._ended[side] for side in self._sides]

    def _admit(self, side: Side) -> None:
        admitted = side.admit(self._case, self._plan)
        if isinstance(admitted, Measurement):
            self._ended[side] = admitted
        else:
            self._cases[side], self._cache_dirs[side] = admitted
            if self._plan.observing.roofline and self._cases[side].device:
                self._ceilings[side] = side.ceilings(self._cases[side].place)
        if len(self._sides) > 1:
            side.pool.suspend()

    def _read_peaks(self) -> None:
        """Measures a `peakmem_` benchmark. The peak includes the import's, so each side gets a new worker."""
        self.isolation = Isolation.WORKERS
        close_pools(pools_with_workers())
        for side in self._live():
            self._ask(side, "open", *self._open_arguments(side))
            side.pool.close()

    def _run_together(self) -> None:
        self._load(self._live())
        if not self._must_share_the_gpu():
            self._open()
        if self._must_share_the_gpu():
            self._start_again_isolated()
            return
        first_core = self._draw_a_core()
        for side in self._live():
            self._warm_up(side, first_core)
        if self._plan.is_paired and self._plan.schedule.shares_number:
            for timing in self._timings.values():
                timing.number = max(self._timings.values(), key=lambda each: each.host_seconds).number
        self._take_interleaved_blocks()
        self._profile(self._live())
        # The last check needs memory on a GPU, and one teardown may remove a file that the other still uses.
        if self._is_on_a_gpu or self._case.source.may_use_fixed_paths:
            for side in self._live():
                self._ask(side, "close")
        else:
            self._ask_together("close", lambda side: ())

    def _must_share_the_gpu(self) -> bool:
        """Whether a process wants the whole GPU while another is alive."""
        return self.takes_the_gpu and (len(self._cases) > 1 or self.had_bystanders)

    def _start_again_isolated(self) -> None:
        close_pools(pools_with_workers())
        self._ended = {side: outcome for side, outcome in self._ended.items() if side not in self._cases}
        self.isolation, self.failed_to_import = Isolation.WORKERS, False
        self._run_isolated()

    def _run_isolated(self) -> None:
        """Runs one side at a time. Each takes all its blocks in a row, since a start may take seconds."""
        first_core, blocks = self._draw_a_core(), dict[Side, list[Timing]]()
        for side in self._live():
            if self.isolation is Isolation.WORKERS:
                close_pools(pools_with_workers())
            self._load([side])
            self._ask(side, "open", *self._open_arguments(side))
            if timing := self._warm_up(side, first_core):
                first = next(iter(self._timings.values()))
                if self._plan.schedule.shares_number and first.number < _FAR_SLOWER * timing.number:
                    timing.number = first.number
                taken = self._take_blocks_in_a_row(side, min(map(len, blocks.values()), default=None))
                if side not in self._ended:
                    blocks[side] = taken
            self._profile([side])
            self._ask(side, "close")
        for one_of_each in zip(*blocks.values(), strict=False):  # all sides keep equally many
            for side, block in zip(blocks, one_of_each, strict=True):
                self._timings[side].extend(block)
        if self.isolation is Isolation.WORKERS:
            close_pools(pools_with_workers())

    def _take_interleaved_blocks(self) -> None:
        schedule = self._plan.schedule
        saved_seconds = max(0, schedule.usual_start_seconds - (time.monotonic() - self._created))
        schedule = replace(schedule, trial_seconds=schedule.trial_seconds - saved_seconds)
        sampling = {side: self._timings[side] for side in self._sides if side in self._timings}
        for side in block_order(sampling, schedule):
            if block := self._take_block(side):
                sampling[side].extend(block)
            else:
                del sampling[side]

    def _take_blocks_in_a_row(self, side: Side, wanted: int | None) -> list[Timing]:
        """The first side fills its share of the trial, and the others take as many blocks."""
        seconds = self._plan.schedule.trial_seconds / len(self._cases) * (_FAR_SLOWER if wanted else 1)
        schedule = Schedule(blocks=self._plan.schedule.blocks, most_blocks=wanted, trial_seconds=seconds)
        blocks = []
        for _ in block_order({side: self._timings[side]}, schedule):
            if not (block := self._take_block(side)):
                break
            blocks.append(block)
        return blocks

    def _load(self, sides: Sequence[Side]) -> None:
        """Imports the case's module. Sides overlap only if it is known to start no thread or GPU work."""
        observing, cases = self._plan.observing, {side: self._cases[side] for side in sides}
        for side, case in cases.items():
            side.start_worker_for(case, self._plan)
        if not observing.imports and all(case.shares_process for case in cases.values()):
            return
        observers = self._observers if observing.imports else ()
        may_fork = self.isolation is not Isolation.WORKERS

        def load_arguments(side: Side) -> tuple[object, ...]:
            return cases[side], observers, observing.traced_folders, may_fork

        modules = {side: side.module_of(case) for side, case in cases.items()}
        if len(sides) > 1 and all(
            cases[side].shares_process or modules[side] in side.may_overlap for side in sides
        ):
            self._ask_together("load", load_arguments)
        else:
            states = [self._ask(side, "load", *load_arguments(side)) for side in sides]
            if len(sides) > 1 and all(state and state.forks for state in states):
                for side in sides:
                    side.may_overlap.add(modules[side])
        self.failed_to_import |= any(side in self._ended for side in sides)

    def _open(self) -> None:
        """Runs the setups and first calls. Sides overlap only if no autotuner can be taking timings."""
        cases = {side: self._cases[side] for side in self._live()}
        if not self._is_on_a_gpu and all(
            case.shares_process or case in side.may_overlap for side, case in cases.items()
        ):
            head_start = _HEAD_START_SECONDS if self._case.source.may_use_fixed_paths else 0.0
            self._ask_together("open", self._open_arguments, head_start)
        else:
            states = [
                self._ask(side, "open", *self._open_arguments(side))
                for side in cases
                if not self._must_share_the_gpu()
            ]
            if all(state and state.only_compiles for state in states):
                for side, case in cases.items():
                    side.may_overlap.add(case)

    def _open_arguments(self, side: Side) -> tuple[object, ...]:
        plan = self._plan
        if plan.planted is not None and side is not self._sides[-1]:
            plan = replace(plan, planted=0.0)
        return self._cases[side], plan, self._observers, self._cache_dirs[side]

    def _draw_a_core(self) -> int | None:
        """A random first core to pin to. A paired trial's sides share it, since cores can differ in speed."""
        return random.randrange(_MOST_CORES) if self._plan.is_paired else None

    def _warm_up(self, side: Side, first_core: int | None) -> Timing | None:
        if self._plan.schedule.blocks and (timing := self._ask(side, "warm_up", first_core)):
            self._timings[side] = timing
        return self._timings.get(side)

    def _take_block(self, side: Side) -> Timing | None:
        timing = self._timings[side]
        block: Timing | None = self._ask(side, "take_block", timing.number, timing.host_seconds)
        return block

    def _profile(self, sides: Sequence[Side]) -> None:
        observing, started = self._plan.observing, time.monotonic()
        end = started + observing.profile_seconds * len(sides) / len(self._cases)
        for profiler in observing.profilers:
            for side in sides:
                profile = self._ask(side, "profile", profiler)
                if side not in self._ended:
                    self._profiles[side].setdefault(profiler, []).extend([] if profile is None else [profile])
            if time.monotonic() > end:
                break
        self._profile_seconds += time.monotonic() - started

    def _live(self) -> list[Side]:
        """The sides still in the case, in a random order, so that the order favours none."""
        live = [side for side in self._sides if side not in self._ended]
        return random.sample(live, len(live))

    def _ask(self, side: Side, task: str, *arguments: object) -> Any:
        """The task's answer, or None once the case is over on that side."""
        if side in self._ended:
            return None
        side.pool.wake(self._cases[side].runtime).start(task, *arguments)
        return self._finish(side)

    def _ask_together(
        self, task: str, arguments: Callable[[Side], tuple[object, ...]], head_start: float = 0.0
    ) -> None:
        sides = self._live()
        for side in sides:
            worker = side.pool.wake(self._cases[side].runtime)
            worker.start(task, *arguments(side))
            worker.wait_up_to(head_start)
        for side in sides:
            self._finish(side)

    def _finish(self, side: Side) -> Any:
        answer = side.finish(self._cases[side], self._plan.timeout)
        if len(self._sides) > 1:
            side.pool.suspend()
        if isinstance(answer, Measurement):
            self._ended[side] = answer
            return None
        self.takes_the_gpu |= isinstance(answer, ProcessState) and answer.takes_the_gpu
        return answer
