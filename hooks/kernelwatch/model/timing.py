"""The samples of one case on one side, by the host's clock and by the device's."""

import math
import statistics
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

ClockName = Literal["events", "host"]
Blocks = list[list[float]]  # the samples of each block, in seconds a call

TOLERANCE = 0.1  # by which the two clocks may differ, beyond the device's latency
TICK_SECONDS = 1e-6  # CUDA's events have a resolution of about half this
_LEAST_WORK_SECONDS = 0.75 * TICK_SECONDS
_SHORTEST_HOLD, _LONGEST_HOLD = 100e-6, 0.5  # a GPU that drives a display ends a kernel after a few seconds
_GAPS_MATTER_FROM = 0.5  # host time over device time; a quicker host keeps the device busy


class Latency(NamedTuple):
    """A device's latencies, in seconds. The host's clock may include them, while correct events do not."""

    launch: float = 0.0  # to enqueue a call; it overlaps the device's work, so only the longer one counts
    gap: float = 0.0  # between two calls on the device
    round_trip: float = 0.0  # to start a batch, and to learn that it has ended
    wait: float = 0.0  # the part of `round_trip` that comes after a single call has returned

    def explains(self, events: float, host: float, number: int, issue: float = 0.0) -> bool:
        """Whether the events' time, these latencies and the enqueue time `issue` add up to the host's time.

        All are seconds a call, in a batch of `number`.
        """
        batch = issue + events + (number - 1) * max(events + self.gap, self.launch, issue) + self.round_trip
        return events > 0 and number * (host - TOLERANCE * events) <= batch


class Parts(NamedTuple):
    """A batch's time by events, summed over parts. The stream is held (stalled) while each is enqueued."""

    seconds: float
    waits: int = 0  # the parts that ended with the device idle, and so include some latency
    has_other_streams: bool = False
    ran_out: bool = False  # the limit on parts was reached, so the rest of the batch was not held


def hold_seconds(issue_seconds: float) -> float:
    """How long to stall a stream, so that a batch that takes `issue_seconds` to enqueue is queued whole."""
    return min(_SHORTEST_HOLD + 1.5 * issue_seconds, _LONGEST_HOLD)


def exceeds(events: float, host: float, number: int) -> bool:
    """Whether the events report more time than passed on the host's clock."""
    return events > (1 + TOLERANCE) * host + TICK_SECONDS / number


@dataclass
class Timing:
    number: int  # calls a sample
    host_seconds: float  # one call and the wait for it, by the host's clock
    host_blocks: Blocks = field(default_factory=list)
    event_blocks: Blocks = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    latency: Latency = field(default_factory=Latency)  # measured only where the clocks differ without it
    issue_blocks: Blocks = field(default_factory=list)  # enqueue times: until a call returns, without a sync
    drops_events: bool = False  # whether the events are unusable: they miss work, or exceed the host's time
    counts_gaps: bool = False  # whether the events also count the time that the device waits for the host
    waits: list[float] = field(default_factory=list)  # for each event sample, the host's syncs in one call
    wait_seconds: float = 0.0  # the least that each such sync adds to the sample
    on_gpu: bool = False  # otherwise the device competes with the host for the same cores
    was_throttled: bool = False

    def extend(self, later: "Timing") -> None:
        self.host_blocks += later.host_blocks
        self.event_blocks += later.event_blocks
        self.notes += [note for note in later.notes if note not in self.notes]
        self.latency = Latency(*map(max, self.latency, later.latency))
        self.issue_blocks += later.issue_blocks
        self.drops_events |= later.drops_events
        self.counts_gaps |= later.counts_gaps
        self.waits += later.waits
        self.wait_seconds = max(self.wait_seconds, later.wait_seconds)
        self.on_gpu |= later.on_gpu
        self.was_throttled |= later.was_throttled

    @property
    def timer(self) -> ClockName:
        """The clock that gives a call's time.

        That is the events, if nine in ten of them account for the host's best sample. The best one is used
        because a busy machine delays the others.
        """
        if not self.has_device_time or self.waits_a_call:
            return "host"
        events, host = sorted(_flat(self.event_blocks)), _flat(self.host_blocks)
        is_enough = self.latency.explains(events[len(events) // 10], min(host), self.number)
        return (
            "events"
            if is_enough and not exceeds(events[len(events) // 2], max(host), self.number)
            else "host"
        )

    @property
    def has_device_time(self) -> bool:
        """Whether the events are usable. Some drivers give nonsense; a GPU batch below a tick did no work."""
        samples = _flat(self.event_blocks)
        if not samples or self.drops_events or not all(0 < each < math.inf for each in samples):
            return False
        return not self.on_gpu or self.number * statistics.fmean(samples) > _LEAST_WORK_SECONDS

    @property
    def waits_a_call(self) -> float:
        return statistics.median(self.waits or [0.0])

    @property
    def device_time(self) -> float | None:
        """The seconds that the device works on a call."""
        return statistics.median(_flat(self.event_blocks)) if self.has_device_time else None

    @property
    def host_time(self) -> float | None:
        """The seconds until a call returns, on a device that works meanwhile."""
        return statistics.median(_flat(self.issue_blocks)) if self.issue_blocks else None

    @property
    def mixes_clocks(self) -> bool:
        """Whether the device's time may include some of the host's."""
        device, host = self.device_time, self.host_time
        return bool(self.counts_gaps and device and host and host > _GAPS_MATTER_FROM * device)

    @property
    def clock_notes(self) -> list[str]:
        notes = []
        if self.event_blocks and not self.has_device_time:
            notes.append("timed on the host: the device's events did not account for the call")
        elif self.event_blocks and self.timer == "host":
            notes.append("timed on the host, since a call takes longer than the device works on it")
        if self.mixes_clocks or (self.has_device_time and self.waits_a_call):
            notes.append("its device time includes waits for the host, which cannot queue a call in advance")
        return notes

    @property
    def blocks(self) -> Blocks:
        return self.event_blocks if self.timer == "events" else self.host_blocks

    @property
    def samples(self) -> list[float]:
        return _flat(self.blocks)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def spread(self) -> float | None:
        """Half the distance between the quartiles, over the median."""
        if len(self.samples) < 2 or not self.median:
            return None
        lower, _, upper = statistics.quantiles(self.samples, method="inclusive")
        return (upper - lower) / 2 / self.median


def common_blocks(timings: Collection[Timing]) -> list[Blocks]:
    """Each timing's blocks, all by the same clock: events if every timing uses them, else the host's."""
    by_events = all(timing.timer == "events" for timing in timings)
    return [timing.event_blocks if by_events else timing.host_blocks for timing in timings]


def _flat(blocks: Blocks) -> list[float]:
    return [sample for block in blocks for sample in block]
