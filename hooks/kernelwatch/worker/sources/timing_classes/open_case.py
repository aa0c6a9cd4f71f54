"""A case of a timing class: checked on one input before its turns, and on another after them."""

import ast
import gc
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from kernelwatch.model.cases import FIRST_AXES, Axis, Case, hook_for
from kernelwatch.model.errors import Skip
from kernelwatch.model.measurements import INTERPRETED, Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.worker.arrays import MemoryCount
from kernelwatch.worker.checks.reference_cache import ReferenceCache
from kernelwatch.worker.devices import library_versions, load_runtime, open_device
from kernelwatch.worker.observers import metrics_of, observers_named, watched
from kernelwatch.worker.profilers.subject import Subject
from kernelwatch.worker.sources.open_case import OpenCase, slowed
from kernelwatch.worker.sources.plain.asv_runner_patches import set_up_honestly
from kernelwatch.worker.sources.timing_classes.validating_timer import ValidatingTimer
from kernelwatch.worker.timers.compilations import RECOMPILED, compilations
from kernelwatch.worker.timers.interpreted import has_interpreted
from kernelwatch.worker.timers.placement import LARGEST_MOVED_BYTES, LONGEST_CALL_SECONDS, Placement
from kernelwatch.worker.timers.timer import CallTimer
from kernelwatch.worker.timing_class.benchmark import Benchmark

_LONGEST_LOOK = 0.1  # of a turn; the other side's turn takes the caches anyway
_CHECKED_WARMUP = 0.4  # of its seconds; at least as much is left for the time to settle undisturbed
_CALLS_TO_GET_READY = 2  # at the least, and they warm the kernel up too
_COMPILED_AGAIN = "recompiled after its first call, outside the samples"
_REMEMBERS = "timed on new inputs at every call, since it is quicker on values that it has just seen"


class OpenClassCase(OpenCase):
    def __init__(
        self,
        owner: type[Benchmark],
        case: Case,
        plan: Plan,
        observers: Sequence[str],
        references: Path | None,
    ) -> None:
        # Before the observers start: a context and a compiler's imports are no case's doing.
        self._device = open_device(case.kind, framework := owner._framework_for(case.device))
        load_runtime(case.device, framework)
        self.case, self._benchmark, self._params = case, owner(), arguments_of(owner, case)
        self._observers, benchmark = observers_named(observers, self._device), self._benchmark
        self._make_profilers(plan, self._device)
        try:
            starting = self._device.arrays.starting_vendor_libraries
            with (
                starting() if observers else nullcontext(MemoryCount()) as workspaces,
                watched(self._observers, "setup"),
            ):
                set_up(benchmark, case.method, self._params)
            self.plan = replace(plan, warmup=max(plan.warmup, benchmark._fewest_warmups))
            self._overhead = replace(benchmark._operands.overhead)
            self._overhead.device_bytes += workspaces.kept
            call, returned = (
                partial(getattr(benchmark, case.method), *self._params),
                benchmark._operands.returned,
            )
            has_interpreted()
            is_shared = getattr(benchmark, "shares_references", False)
            cache = ReferenceCache(references) if references and is_shared else None
            self._check = owner._check_type(benchmark, case.method, self._params, cache)
            self._repeats = self._check.repeats
            self._remembers, self._is_ready = False, not self._repeats
            if plan.check:
                self._check.keeps_outputs = plan.is_paired
                self._check.first_input(watched(self._observers, "first call"))
            elif self._repeats:
                self._check.catch_up()
            self._transfer_seconds = benchmark._operands.transfer_seconds
            self.timer = self._timer(returned.keeping(call))
            if not plan.check:
                with watched(self._observers, "first call"):
                    self.timer.by_host(1)
                if self._repeats:
                    self._repeats.accept_on_trust(plan.checked_outputs)
            if (backward := benchmark._backward) and plan.keeps_graph and backward.try_to_keep_the_graph():
                self.timer = self._timer(call)
            self.timer.call = returned.keeping_quickly(call)
            arrays = benchmark._operands.guards.on_the_host
            self._placement = Placement([each for each in arrays if each[1] < LARGEST_MOVED_BYTES])
            if plan.planted is not None:
                self.timer.call = slowed(self.timer.call, self._device.sync, plan.planted)
            self.is_timed, self._compiled = not has_interpreted(), compilations()
        except BaseException:
            self._tear_down()
            raise

    def get_ready(self) -> None:
        if self._is_ready:
            return
        self._is_ready, plan = True, self.plan
        self._remembers = bool(plan.remembers)
        if plan.check and plan.remembers is None:
            self._remembers = self._check.remembers()
            self.plan = replace(plan, warmup=max(0, plan.warmup - _CALLS_TO_GET_READY))
        if self._remembers:
            self.timer.preparations = (self._check.change_inputs, *self.timer.preparations)
        # A GPU would idle while its outputs are read, and a prescribed row of calls must stay whole.
        elif plan.warmup_seconds and not self._device.is_gpu and not self._benchmark._calls_a_sample:
            share = _CHECKED_WARMUP * plan.warmup_seconds
            left = plan.warmup_seconds - self._check.warm_up(share, plan.checked_calls)
            self.plan = replace(self.plan, warmup_seconds=max(left, share))

    def take_block(self, number: int, host_seconds: float) -> Timing:
        self.get_ready()  # a trial that serves one turn has no warm-up
        started, compiled = time.perf_counter(), compilations()
        if self.plan.moves_memory and host_seconds < LONGEST_CALL_SECONDS and not self._device.is_gpu:
            self._placement.draw_anew()
            self.timer.by_host(1)  # which takes the page faults of its temporaries
        turn = super().take_block(1 if self._remembers else number, host_seconds)
        earlier, self._compiled = self._compiled, compilations()
        turn.notes += [RECOMPILED] if self._compiled > compiled else [_COMPILED_AGAIN] * (compiled > earlier)
        if self._repeats:
            self._repeats.look_within(_LONGEST_LOOK * (time.perf_counter() - started))
        return turn

    def close(self) -> Measurement:
        try:
            found = Measurement(self.case, "ok", transfer_seconds=self._transfer_seconds)
            if self.plan.check:
                self._check.second_input(watched(self._observers, "warm call"))
                if self.is_timed:
                    self._check.repeat(self.plan)
                self._check.fill_in(found)
                found.output_checksums = self._repeats.checksums if self._repeats else frozenset()
            else:
                self._watch_a_warm_call()
                if self._repeats:
                    self._check.end_the_timing()
            found.remembers = self._remembers
            found.reruns_forward = bool(self._benchmark._backward and self._benchmark._backward.preparations)
            found.check_notes += [_REMEMBERS] * self._remembers
            converted = sorted(self._benchmark._operands.returned.converted)
            found.check_notes += [
                f"the time includes reading the {each} that is returned" for each in converted
            ]
            found.cost = hook_for(self._benchmark, "cost", self.case.method)()
            found.libraries = library_versions()
            found.libraries |= {name: str(value) for name, value in self._device.arrays.settings().items()}
            if self.is_timed:
                found.metrics = metrics_of(self._observers, self._overhead)
            else:
                found.reason = INTERPRETED
            return found
        finally:
            self._tear_down()

    def _subject(self) -> Subject:
        operands, timer = self._benchmark._operands, self.timer
        return Subject(
            timer.call,
            self._device.sync,
            timer.preparations,
            lambda: map(operands.read, operands.results),
        )

    def _timer(self, call: Callable[[], object]) -> CallTimer:
        """Takes the benchmark's `sync` over: from here on, only the harness waits for the device."""
        benchmark, plan, device = self._benchmark, self.plan, self._benchmark.device
        benchmark._sync = lambda: None
        return ValidatingTimer(
            device,
            call,
            (*benchmark._preparations(), *[device.flush_cache] * plan.cold_cache),
            # Only a sample's first call would be cold.
            prescribed_number=None if plan.cold_cache else benchmark._calls_a_sample,
            ignores_events=plan.planted is not None,
            repeats=self._repeats,
        )

    def _tear_down(self) -> None:
        device = self._device
        try:
            self._benchmark.teardown(*self._params)
        finally:
            vars(self).clear()
            if device.is_gpu:  # slow beside Numba, and on the host a worker that grows is replaced anyway
                gc.collect()
            device.release()


def set_up(benchmark: Benchmark, method_name: str, params: tuple[Any, ...]) -> None:
    """Raises Skip where asv would skip."""
    method = getattr(benchmark, method_name)
    if params in getattr(method, "skip_params", getattr(benchmark, "skip_params", ())):
        raise Skip("listed in skip_params")

    def try_setup() -> Skip | None:
        try:
            benchmark.setup(*params)
        except NotImplementedError as skip:
            return skip if isinstance(skip, Skip) else Skip(str(skip) or "setup raised NotImplementedError")
        return None

    if skip := set_up_honestly(try_setup):
        raise skip
    if not hasattr(benchmark, "_operands"):
        raise TypeError("setup must first call super().setup(device, dtype, size)")
    benchmark._finish_setup(method_name, params)
    if not benchmark._operands.room.knows_the_cost:
        benchmark._operands.room.admit(benchmark.cost())


def arguments_of(owner: type[Benchmark], case: Case) -> tuple[Any, ...]:
    """The class's own objects for the values that it lists."""
    further = []
    for position, axis in enumerate(case.axes, len(FIRST_AXES)):
        listed = {Axis.of(axis.name, value).spelled: value for value in owner.params[position]}
        further.append(listed[axis.spelled] if axis.spelled in listed else ast.literal_eval(axis.spelled))
    return (*case.params, *further)
