"""Filling the lasting compile caches on every core, between two cases. A compiler uses only one."""

import time
from collections import defaultdict, deque
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from kernelwatch.formatting.terminal import announce
from kernelwatch.measuring.hardware.processor import cpu_count
from kernelwatch.measuring.side import Side
from kernelwatch.measuring.worker_process import TaskError
from kernelwatch.model.cases import Case
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.system.cache_folders import KEPT_KERNELS, last_kept_kernel

_POLL_SECONDS = 0.01
_LEAST_BYTES_A_WORKER = 2e9


class Precompiler:
    """Compiles the remaining cases' kernels once a case has had to compile, so full caches cost nothing."""

    def __init__(self, side: Side, cases: Sequence[Case]) -> None:
        self._side, self.seconds = side, 0.0
        self._waiting: dict[Hashable, Case] = {}
        for case in cases:
            self._waiting.setdefault(_kernels_of(case), case)
        self._last_kept = {runtime: _last_kept(side, runtime) for runtime in KEPT_KERNELS}

    def after(self, case: Case) -> None:
        """Call it when a case has been measured. Every process that it starts has ended when it returns."""
        self._waiting.pop(_kernels_of(case), None)
        if not (self._waiting and self._is_kept(case)):
            return
        if _last_kept(self._side, case.runtime) != self._last_kept[case.runtime]:
            batches = _batches(self._side, filter(self._is_kept, self._waiting.values()))
            self._waiting.clear()
            started = time.monotonic()
            _compile_in_parallel(self._side, batches)
            self.seconds = time.monotonic() - started

    def _is_kept(self, case: Case) -> bool:
        """Whether its kernels may be kept, and its setup may overlap another's, as they do in the gate."""
        if not case.shares_process or case.runtime not in KEPT_KERNELS:
            return False
        device = self._side.device(case.place)
        return isinstance(device, DeviceDescription) and not device.is_gpu


def _kernels_of(case: Case) -> Hashable:
    """All of a case but its size, since another size rarely needs another kernel."""
    return case.benchmark, case.device, case.dtype, case.axes


def _batches(side: Side, cases: Iterable[Case]) -> deque[list[Case]]:
    """A batch for each module and runtime, since its cases share kernels."""
    batches: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        batches[case.runtime, side.module_of(case)].append(case)
    # Numba's come first. They take longest, and the others then fill the gaps.
    return deque(batches[key] for key in sorted(batches))


def _compile_in_parallel(side: Side, batches: deque[list[Case]]) -> None:
    memory, count = side.options.memory_bytes, min(cpu_count(), len(batches))
    count = min(count, int(memory // _LEAST_BYTES_A_WORKER)) if memory else count
    if count < 2:
        return
    announce(f"Compiling the kernels of the other cases on {count} cores")
    options = replace(side.options, memory_bytes=memory and memory // count)
    side.pool.close()  # a suspended worker would keep its locks
    with ExitStack() as stack:
        helpers = [stack.enter_context(Side(side.project, side.interpreter, options)) for _ in range(count)]
        running = [_compile_batches(helper, batches) for helper in helpers]
        while running := [each for each in running if next(each, False)]:
            pass


def _compile_batches(side: Side, batches: deque[list[Case]]) -> Iterator[bool]:
    """Takes batches until none is left, and yields True whenever it has waited a little for its worker."""
    while batches:
        batch = batches.popleft()
        before = _last_kept(side, batch[0].runtime)
        for case in batch:
            deadline = time.monotonic() + (case.timeout or side.project.timeout)
            (worker := side.pool.wake(case.runtime)).start("precompile", case)
            while not worker.answers_within(_POLL_SECONDS) and time.monotonic() < deadline:
                yield True
            try:
                worker.finish(_POLL_SECONDS)
            except TaskError as error:  # the case says what is wrong when it is measured
                if error.failure.status != "skipped":
                    side.pool.retire(case.runtime)
                    break
                continue
            if worker.resident_bytes() > 1e9 * side.project.settings.worker_memory_gb:
                side.pool.retire(case.runtime)
            if _last_kept(side, case.runtime) == before:  # the module's kernels are kept already, or never
                break


def _last_kept(side: Side, runtime: str) -> int:
    return last_kept_kernel(side.project.settings.cache_dir, runtime)
