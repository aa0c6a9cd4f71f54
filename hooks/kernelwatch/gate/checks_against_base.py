"""Signs that head left out work, which no reference shows. Only base's measurement can tell."""

from kernelwatch.measuring.side import Side
from kernelwatch.model.measurements import Measurement

# Ceilings that were measured beside other work are low, and matrix units beat them by a few times.
_TIMES_THE_ROOF = 10
_LEAST_GAIN = 2  # so that the ceilings, which take seconds to measure, are seldom needed


def checked_against_base(base: Measurement, head: Measurement) -> Measurement:
    """Head's measurement, or a failure in its place."""
    if not base.status == head.status == "ok":
        return head
    # Many an iterator is rightly left unread, such as a pool's results. Only a new one is suspect.
    before, after = base.check.unused_iterators, head.check.unused_iterators
    if len(after) > len(before):
        new = min(after, key=before.__contains__)
        advice = "return it or consume it, or set drains_iterators = False to time only its making"
        return Measurement(head.case, "failed", f"{new} is never run, so its work is not timed; {advice}")
    return head


def beyond_the_roof(side: Side, base: Measurement, head: Measurement) -> str | None:
    """Why the device cannot have delivered head's speed-up, as when a kernel puts its work off.

    If base is that far above the roof too, the case's `cost` is wrong, which is no fault of the change.
    """
    if not (base.timing and head.timing and head.cost):
        return None
    before, after = base.timing.median, head.timing.median
    if not 0 < _LEAST_GAIN * after < before:
        return None
    roof = head.roof_under(side.ceilings(head.case.place))
    side.pool.close()
    if roof and _TIMES_THE_ROOF * after < roof.seconds <= _TIMES_THE_ROOF * before:
        return (
            f"its rate is {roof.seconds / after:.0f} times the device's roof, so its work was not all timed"
        )
    return None
