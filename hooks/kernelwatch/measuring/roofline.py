"""A device's ceilings, which are measured again or raised when a result beats them."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from kernelwatch.measuring.ceilings_cache import KeptCeilings, keep_ceilings, read_ceilings
from kernelwatch.measuring.hardware.load import SHORTEST_WATCH_SECONDS, LoadWatch
from kernelwatch.measuring.worker_process import TaskError
from kernelwatch.model.ceilings import ARITHMETIC, BEATEN_FROM, Ceilings
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.measurements import Measurement

# A busy sibling hyperthread can halve a measured ceiling, so one is raised by at most this factor.
_MOST_RAISED = 2.0


class Roofline:
    def __init__(
        self,
        cache_dir: Path,
        device: DeviceDescription,
        measure: Callable[[], Ceilings],
        workers_seconds: Callable[[], float],
    ) -> None:
        """`workers_seconds` gives the running total of the workers' processor time."""
        self._cache_dir, self._device = cache_dir, device
        self._measure, self._workers_seconds = measure, workers_seconds
        self._kept: KeptCeilings | None = None
        self._is_known = False

    def ceilings(self, afresh: bool = False) -> Ceilings | None:
        """The ceilings, cached or measured. None if they cannot be measured, as on a GPU without BLAS."""
        if afresh or not self._is_known:
            kept = None if afresh else read_ceilings(self._cache_dir, self._device)
            if kept and kept.was_busy and not self._is_busy_now():
                kept = None
            if not kept and (kept := self._measured()):
                keep_ceilings(self._cache_dir, self._device, kept)
            self._kept, self._is_known = kept, True
        return self._kept.ceilings if self._kept else None

    def settle(self, measurements: Sequence[Measurement]) -> None:
        """Gives all of this device's results the same ceilings, measured again if one of them beat them."""
        if not (kept := self._kept):
            return
        if _excess(kept.ceilings, measurements) > BEATEN_FROM * kept.excess and (again := self._measured()):
            best = _higher(again.ceilings, kept.ceilings)
            was_busy = again.was_busy and kept.was_busy
            kept = KeptCeilings(**asdict(best), was_busy=was_busy, excess=_excess(best, measurements))
            keep_ceilings(self._cache_dir, self._device, kept)
            self._kept = kept
        # A checked kernel that outruns a ceiling shows what the device can do. That holds for this run only.
        measured = raised = kept.ceilings
        for each in measurements:
            for bound, factor in _shares(measured, each).items():
                # Ceilings measured on a busy machine may be far too low, so they are raised without limit.
                if factor > 1 and (factor <= _MOST_RAISED or kept.was_busy):
                    for name in _memory_levels_used(bound, measured, each):
                        rate = factor * measured.rates(each.case.dtype)[name]
                        raised = raised.at_least(name, each.case.dtype, rate)
        for each in measurements:
            each.conditions.ceilings = raised

    def _measured(self) -> KeptCeilings | None:
        load = LoadWatch(self._workers_seconds)
        try:
            return KeptCeilings(**asdict(self._measure()), was_busy=load.was_busy())
        except TaskError:
            return None

    def _is_busy_now(self) -> bool:
        load = LoadWatch(self._workers_seconds)
        time.sleep(SHORTEST_WATCH_SECONDS)
        return load.was_busy()


def _shares(ceilings: Ceilings, measurement: Measurement) -> dict[str, float]:
    """The shares that a result reaches of the arithmetic ceiling, and of its data's bandwidth."""
    cost, timing = measurement.cost, measurement.timing
    if not (cost and timing and timing.median):
        return {}
    traffic = ceilings.traffic(float(cost.bytes), measurement.conditions.cache == "cold")
    least_seconds = {traffic.bound: traffic.seconds}
    if peak := ceilings.flops_per_second.get(measurement.case.dtype):
        least_seconds[ARITHMETIC] = float(cost.flops) / peak
    return {bound: seconds / timing.median for bound, seconds in least_seconds.items()}


def _memory_levels_used(bound: str, ceilings: Ceilings, measurement: Measurement) -> list[str]:
    """The bounds to raise: every memory level that serves the data, since any of them may be too low."""
    if bound == ARITHMETIC or not measurement.cost:
        return [bound]
    return list(ceilings.parts(float(measurement.cost.bytes), measurement.conditions.cache == "cold"))


def _excess(ceilings: Ceilings, measurements: Sequence[Measurement]) -> float:
    return max([1.0, *(share for each in measurements for share in _shares(ceilings, each).values())])


def _higher(one: Ceilings, other: Ceilings) -> Ceilings:
    for dtype in ["", *other.flops_per_second]:
        for bound, rate in other.rates(dtype).items():
            one = one.at_least(bound, dtype, rate)
    return one
