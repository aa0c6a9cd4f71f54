"""A speed-up that the device cannot have delivered, as when a kernel puts its work off."""

from dataclasses import replace

from kernelwatch.measuring.side import Side
from kernelwatch.model.measurements import Measurement

# Ceilings that were measured beside other work are low, and matrix units beat them by a few times.
_TIMES_THE_ROOF = 10
_LEAST_GAIN = 2  # so that the ceilings, which take seconds to measure, are seldom needed


def beyond_the_roof(side: Side, base: Measurement, head: Measurement) -> str | None:
    """A case that base runs as quickly has a wrong `cost`, which is no fault of the change."""
    if not (base.timing and head.timing and head.cost):
        return None
    before, after = base.timing.median, head.timing.median
    if not 0 < _LEAST_GAIN * after < before:
        return None
    roof = replace(head, ceilings=side.ceilings(head.case.place)).roof
    side.pool.close()
    if roof and _TIMES_THE_ROOF * after < roof.seconds <= _TIMES_THE_ROOF * before:
        return (
            f"its rate is {roof.seconds / after:.0f} times the device's roof, so its work was not all timed"
        )
    return None
