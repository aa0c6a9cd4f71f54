"""A device's ceilings, which are believed only until a result beats them."""

import os
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from kernelwatch.measuring.ceilings_cache import KeptCeilings, keep_ceilings, read_ceilings
from kernelwatch.measuring.hardware.processor import BUSY_LOAD, busy_seconds, usable_cores
from kernelwatch.measuring.worker_process import TaskError
from kernelwatch.model.ceilings import ARITHMETIC, BEATEN_FROM, Ceilings
from kernelwatch.model.devices import DeviceDescription
from kernelwatch.model.measurements import Measurement

_GLANCE_SECONDS = 0.2  # twenty of the scheduler's ticks
# A virtual core does half the work while its twin is busy. Beyond that, the result is at fault.
_MOST_RAISED = 2.0


class Roofline:
    def __init__(
        self,
        cache_dir: Path,
        device: DeviceDescription,
        measure: Callable[[], Ceilings],
        own_seconds: Callable[[], float],
    ) -> None:
        """`own_seconds` is the running total of the workers' processor time."""
        self._cache_dir, self._device, self._measure, self._own_seconds = (
            cache_dir,
            device,
            measure,
            own_seconds,
        )
        self._kept: KeptCeilings | None = None
        self._is_known = False

    def ceilings(self, afresh: bool = False) -> Ceilings | None:
        """None as where a GPU has no BLAS: the times then stand without a roofline."""
        if afresh or not self._is_known:
            kept = None if afresh else read_ceilings(self._cache_dir, self._device)
            if kept and kept.was_busy:
                stays_busy = self._watch_load()
                time.sleep(_GLANCE_SECONDS)
                kept = kept if stays_busy() else None
            if not kept and (kept := self._measured()):
                keep_ceilings(self._cache_dir, self._device, kept)
            self._kept, self._is_known = kept, True
        return self._kept.ceilings if self._kept else None

    def settle(self, found: Sequence[Measurement]) -> None:
        """Gives all of this device's results the same ceilings, measured again if one of them beat them."""
        if not (kept := self._kept):
            return
        if _excess(kept.ceilings, found) > BEATEN_FROM * kept.excess and (again := self._measured()):
            best = _higher(again.ceilings, kept.ceilings)
            was_busy = again.was_busy and kept.was_busy
            kept = KeptCeilings(**asdict(best), was_busy=was_busy, excess=_excess(best, found))
            keep_ceilings(self._cache_dir, self._device, kept)
            self._kept = kept
        # A checked kernel that outruns a ceiling shows what the device can do. That holds for this run only.
        measured = raised = kept.ceilings
        for each in found:
            for bound, factor in _shares(measured, each).items():
                # A busy machine's ceilings may be far too low to put any result in doubt.
                if factor > 1 and (factor <= _MOST_RAISED or kept.was_busy):
                    for name in _levels_behind(bound, measured, each):
                        rate = factor * measured.rates(each.case.dtype)[name]
                        raised = raised.at_least(name, each.case.dtype, rate)
        for each in found:
            each.ceilings = raised

    def _measured(self) -> KeptCeilings | None:
        was_busy = self._watch_load()
        try:
            return KeptCeilings(**asdict(self._measure()), was_busy=was_busy())
        except TaskError:
            return None

    def _watch_load(self) -> Callable[[], bool]:
        """Tells whether other work has taken the processors since this call."""

        def others_seconds() -> float:
            return busy_seconds() - sum(os.times()[:4]) - self._own_seconds()

        started, before = time.monotonic(), others_seconds()

        def was_busy() -> bool:
            capacity = max(time.monotonic() - started, _GLANCE_SECONDS) * len(usable_cores())
            return others_seconds() - before > BUSY_LOAD * capacity

        return was_busy


def _shares(ceilings: Ceilings, found: Measurement) -> dict[str, float]:
    """Of the arithmetic ceiling, and of the bandwidth of wherever its data lies."""
    if not (found.cost and found.timing and found.timing.median):
        return {}
    traffic = ceilings.traffic(float(found.cost.bytes), found.cache == "cold")
    least = {traffic.bound: traffic.seconds}
    if peak := ceilings.flops_per_second.get(found.case.dtype):
        least[ARITHMETIC] = float(found.cost.flops) / peak
    return {bound: seconds / found.timing.median for bound, seconds in least.items()}


def _levels_behind(bound: str, ceilings: Ceilings, found: Measurement) -> list[str]:
    """Data that fits no single level comes from several, and any of them may be the faster."""
    if bound == ARITHMETIC or not found.cost:
        return [bound]
    return list(ceilings.parts(float(found.cost.bytes), found.cache == "cold"))


def _excess(ceilings: Ceilings, found: Sequence[Measurement]) -> float:
    return max([1.0, *(share for each in found for share in _shares(ceilings, each).values())])


def _higher(one: Ceilings, other: Ceilings) -> Ceilings:
    for dtype in ["", *other.flops_per_second]:
        for bound, rate in other.rates(dtype).items():
            one = one.at_least(bound, dtype, rate)
    return one
