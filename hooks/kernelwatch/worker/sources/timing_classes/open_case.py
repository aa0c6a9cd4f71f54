"""A case of a timing class: checked on one input before its samples, and on another after them."""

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
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.reasons import INTERPRETED_REASON, UNCHECKED_REASON, ReasonCode
from kernelwatch.model.timing import Timing
from kernelwatch.worker.arrays import MemoryCount
from kernelwatch.worker.base_class.benchmark import Benchmark
from kernelwatch.worker.checks.reference_cache import ReferenceCache
from kernelwatch.worker.devices import library_versions, load_runtime, open_device
from kernelwatch.worker.observers import metrics_of, watched
from kernelwatch.worker.profilers import ProfiledCall
from kernelwatch.worker.seeding import seed_generators
from kernelwatch.worker.sources.open_case import OpenCase, slowed
from kernelwatch.worker.sources.plain.asv_runner_patches import run_setup
from kernelwatch.worker.timers.compilations import RECOMPILED, compilations, has_interpreted
from kernelwatch.worker.timers.placement import LARGEST_MOVED_BYTES, LONGEST_CALL_SECONDS, Placement
from kernelwatch.worker.timers.timer import CallTimer

# The slower ways of timing that a case may need. They are recorded in `conditions.fallbacks`.
NEW_INPUTS = "new inputs for every call"  # for a kernel that memoises
NEW_GRAPH = "a forward pass before every backward pass"  # where autograd's graph cannot be used twice

_LONGEST_VALIDATION = 0.1  # a share of a block's time, spent after it; the other side evicts caches anyway
_CHECKED_WARMUP = 0.4  # the share of warm-up spent on checked calls; at least as much is left to settle
_MEMOISATION_TEST_CALLS = 2  # the fewest calls that the test makes; they count as warm-up
_COMPILED_AGAIN = "recompiled after its first call, outside the samples"
_MEMOISES = "timed on new inputs at every call, since it is quicker on values that it has just seen"


class OpenClassCase(OpenCase):
    def __init__(
        self,
        owner: type[Benchmark],
        case: Case,
        plan: Plan,
        observers: Sequence[str],
        references_dir: Path | None,
    ) -> None:
        # Before the observers start, so that no case is charged for a context or a compiler's imports.
        self._device = open_device(case.kind, framework := owner._framework_for(case.device))
        load_runtime(case.device, framework)
        self._benchmark, self._params = owner(), arguments_of(owner, case)
        super().__init__(case, plan, observers, self._device)
        self._is_ready = self._needs_new_inputs = False
        self._compilations = 0  # the total at the end of the last block
        try:
            self._set_up(references_dir)
            call = partial(getattr(self._benchmark, case.method), *self._params)
            self._make_first_call(call)
            self._prepare_the_timing(call)
        except BaseException:
            self._tear_down()
            raise

    def get_ready(self) -> None:
        if self._is_ready:
            return
        self._is_ready, checking, sampling = True, self.plan.checking, self.plan.sampling
        self._needs_new_inputs = NEW_INPUTS in self.plan.fallbacks
        if checking.uses_reference and checking.detects_memoisation and not self._needs_new_inputs:
            self._needs_new_inputs = self._check.is_memoising()
            self.plan = self.plan.with_sampling(warmup=max(0, sampling.warmup - _MEMOISATION_TEST_CALLS))
        if self._needs_new_inputs:
            self.timer.preparations = (self._check.change_inputs, *self.timer.preparations)
        # A GPU would idle while its outputs are read, and a prescribed row of calls must stay whole.
        elif sampling.warmup_seconds and not self._device.is_gpu and not self._benchmark._calls_a_sample:
            checked_seconds = _CHECKED_WARMUP * sampling.warmup_seconds
            left = sampling.warmup_seconds - self._check.warm_up(checked_seconds, checking.calls)
            self.plan = self.plan.with_sampling(warmup_seconds=max(left, checked_seconds))

    def take_block(self, number: int, host_seconds: float) -> Timing:
        started, compiled_before = time.perf_counter(), compilations()
        if (
            self.plan.sampling.moves_memory
            and host_seconds < LONGEST_CALL_SECONDS
            and not self._device.is_gpu
        ):
            self._placement.draw_anew()
            self.timer.by_host(1)  # an untimed call takes the page faults of the kernel's temporaries
        block = super().take_block(1 if self._needs_new_inputs else number, host_seconds)
        compiled_earlier, self._compilations = self._compilations, compilations()
        if self._compilations > compiled_before:
            block.notes.append(RECOMPILED)
        elif compiled_before > compiled_earlier:
            block.notes.append(_COMPILED_AGAIN)
        if self._repeats:
            self._repeats.validate_within(_LONGEST_VALIDATION * (time.perf_counter() - started))
        return block

    def close(self) -> Measurement:
        try:
            measurement = Measurement(self.case, "ok", transfer_seconds=self._transfer_seconds)
            self._make_last_check(measurement)
            self._describe_the_calls(measurement)
            measurement.cost = hook_for(self._benchmark, "cost", self.case.method)()
            settings = {name: str(value) for name, value in self._device.arrays.settings().items()}
            measurement.conditions.libraries = library_versions() | settings
            if self.is_timed:
                measurement.metrics = metrics_of(self._observers, self._overhead)
            else:
                measurement.reason, measurement.codes = INTERPRETED_REASON, ReasonCode.INTERPRETED
            return measurement
        finally:
            self._tear_down()

    def _set_up(self, references_dir: Path | None) -> None:
        benchmark, starting = self._benchmark, self._device.arrays.starting_vendor_libraries
        with (
            starting() if self._observers else nullcontext(MemoryCount()) as workspaces,
            watched(self._observers, "setup"),
        ):
            set_up(benchmark, self.case.method, self._params)
        self.plan = self.plan.with_sampling(warmup=max(self.plan.sampling.warmup, benchmark._fewest_warmups))
        self._overhead = replace(benchmark._operands.overhead)
        self._overhead.device_bytes += workspaces.kept
        has_interpreted()  # forgets any kernel that the setup ran
        is_shared = getattr(benchmark, "shares_references", False)
        cache = ReferenceCache(references_dir) if references_dir and is_shared else None
        self._check = type(benchmark)._check_type(benchmark, self.case.method, self._params, cache)
        self._repeats = self._check.repeats
        self._is_ready = not self._repeats

    def _make_first_call(self, call: Callable[[], object]) -> None:
        checking, operands = self.plan.checking, self._benchmark._operands
        if checking.uses_reference:
            self._check.first_input(watched(self._observers, "first call"))
        elif self._repeats:
            self._check.catch_up()
            operands.restore()
        self._transfer_seconds = operands.transfer_seconds
        self.timer = self._new_timer(operands.returned.keeping(call))
        if not checking.uses_reference:
            with watched(self._observers, "first call"):
                self.timer.by_host(1)
            if self._repeats:
                self._repeats.accept_on_trust(checking.trusted_checksums)

    def _prepare_the_timing(self, call: Callable[[], object]) -> None:
        backward, operands = self._benchmark._backward, self._benchmark._operands
        if backward and NEW_GRAPH not in self.plan.fallbacks:
            backward.try_to_keep_the_graph()
        # The forward pass may no longer be a preparation, and the first call may show a need for others.
        self.timer = self._new_timer(call)
        self.timer.call = operands.returned.keeping_quickly(call)
        arrays = operands.guards.on_the_host
        self._placement = Placement([(start, size) for start, size in arrays if size < LARGEST_MOVED_BYTES])
        if self.plan.planted is not None:
            self.timer.call = slowed(self.timer.call, self._device.sync, self.plan.planted)
        self.is_timed, self._compilations = not has_interpreted(), compilations()

    def _make_last_check(self, measurement: Measurement) -> None:
        if not self.plan.checking.uses_reference:
            self._watch_a_warm_call()
            if self._repeats:
                self._check.end_the_timing()
            return
        self._check.second_input(watched(self._observers, "warm call"))
        if self.is_timed:
            self._check.repeat(self.plan.checking)
        measurement.check = self._check.result()
        if measurement.check.error is None:
            measurement.reason, measurement.codes = UNCHECKED_REASON, ReasonCode.UNCHECKED

    def _describe_the_calls(self, measurement: Measurement) -> None:
        backward = self._benchmark._backward
        if backward and backward.preparations:
            measurement.conditions.fallbacks |= {NEW_GRAPH}
        if self._needs_new_inputs:
            measurement.conditions.fallbacks |= {NEW_INPUTS}
            measurement.run_notes.append(_MEMOISES)
        for lazy_class in sorted(self._benchmark._operands.returned.converted):
            measurement.run_notes.append(f"the time includes reading the {lazy_class} that is returned")

    def _profiled_call(self) -> ProfiledCall:
        operands, timer = self._benchmark._operands, self.timer
        return ProfiledCall(
            timer.call, self._device.sync, timer.preparations, lambda: map(operands.read, operands.results)
        )

    def _new_timer(self, call: Callable[[], object]) -> CallTimer:
        """A timer for `call`. Disables the benchmark's `sync`, so only the harness waits for the device."""
        benchmark, is_cold = self._benchmark, self.plan.sampling.cold_cache
        benchmark._sync = lambda: None
        preparations = list(benchmark._preparations())
        if is_cold:
            preparations.append(benchmark.device.flush_cache)
        timer = CallTimer(
            benchmark.device,
            call,
            tuple(preparations),
            prescribed_number=None if is_cold else benchmark._calls_a_sample,  # in a batch only one is cold
            ignores_events=self.plan.planted is not None,
        )
        if self._repeats:
            timer.after_a_sample = self._repeats.after_a_sample
        return timer

    def _tear_down(self) -> None:
        device = self._device
        try:
            self._benchmark.teardown(*self._params)
        finally:
            vars(self).clear()
            if device.is_gpu:  # collecting is slow with Numba loaded, and a CPU worker that grows is replaced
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

    seed_generators()
    if skip := run_setup(try_setup):
        raise skip
    if not hasattr(benchmark, "_operands"):
        raise TypeError("setup must first call super().setup(device, dtype, size)")
    benchmark._finish_setup(method_name, params)
    if not benchmark._operands.memory_budget.knows_the_cost:
        benchmark._operands.memory_budget.admit(benchmark.cost())


def arguments_of(owner: type[Benchmark], case: Case) -> tuple[Any, ...]:
    """The case's arguments. A further axis's value is the class's own object, if the class lists it."""
    further = []
    for position, axis in enumerate(case.axes, len(FIRST_AXES)):
        listed = {Axis.of(axis.name, value).spelled: value for value in owner.params[position]}
        further.append(listed[axis.spelled] if axis.spelled in listed else ast.literal_eval(axis.spelled))
    return (*case.params, *further)
