"""How a case is to be measured. The defaults are those of `asv run` and `kernelwatch run`."""

import math
from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Checking:
    """How a worker checks the results of a case."""

    uses_reference: bool = True  # otherwise the first result is trusted, and only one that differs is checked
    trusted_checksums: tuple[frozenset[int], ...] = ()  # of results that passed; any other result is checked
    detects_memoisation: bool = True
    # `calls` consecutive calls are each checked. After the timing, more are checked for up to `seconds`.
    calls: int = 10
    seconds: float = 0.01


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """How a worker warms a case up, and takes one block of samples."""

    warmup: int = 3  # calls, at the least
    # A device that is still waking from idle gives steady but wrong times; GPUs take up to about 150 ms.
    warmup_seconds: float = 0.2
    number: int | None = None  # calls a sample; otherwise enough to last `sample_seconds`
    sample_seconds: float = 0.002  # a thousand times the resolution of CUDA's events
    iters: int | None = 20  # samples a block; otherwise as many as fill `block_seconds`
    block_seconds: float = 5.0
    cold_cache: bool = False  # whether the device's caches are flushed before each sample
    moves_memory: bool = False  # whether the case's arrays get other physical pages before each block


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """How many blocks each side takes in one trial. `measuring/scheduler.py` applies it."""

    blocks: int = 1  # at the least; with none, the case is only checked
    most_blocks: int | None = None
    trial_seconds: float = 0.0  # further blocks are taken for this long
    # In a paired trial they also end once the sides' log ratio has this standard error.
    precision: float | None = None
    shortest_trial_seconds: float = 0.1  # `precision` cannot end a trial sooner than this
    usual_start_seconds: float = 0.0  # a quicker setup shortens the trial, since another is then cheap
    shares_number: bool = True  # whether all sides make as many calls a sample as the slowest


@dataclass(frozen=True, kw_only=True)
class Observing:
    """What is recorded of a case beside its times. None of it happens during a sample."""

    imports: bool = False  # whether the observers also watch the case's module being imported
    compilation: bool = True  # whether the first call must compile what it could load from our caches
    traced_folders: tuple[str, ...] = ()  # the functions that run in these are recorded
    profilers: tuple[str, ...] = ()  # these run after the samples, on one side after the other
    profile_seconds: float = math.inf  # no profiler starts after this long; the setup does not count
    roofline: bool = False  # whether to add the device's ceilings, which take seconds to measure


@dataclass(frozen=True)
class Plan:
    checking: Checking = Checking()
    sampling: Sampling = Sampling()
    schedule: Schedule = Schedule()
    observing: Observing = Observing()
    fallbacks: frozenset[str] = frozenset()  # those the case must use; see `RunConditions.fallbacks`
    planted: float | None = None  # an artificial slowdown of the last side; the others get only its overhead
    timeout: float | None = None  # of each step, in place of the case's own

    @property
    def is_paired(self) -> bool:
        """Whether the sides' samples are to be compared block by block."""
        return self.schedule.precision is not None

    def with_checking(self, **changes: Any) -> "Plan":
        return replace(self, checking=replace(self.checking, **changes))

    def with_sampling(self, **changes: Any) -> "Plan":
        return replace(self, sampling=replace(self.sampling, **changes))

    def with_schedule(self, **changes: Any) -> "Plan":
        return replace(self, schedule=replace(self.schedule, **changes))

    def with_observing(self, **changes: Any) -> "Plan":
        return replace(self, observing=replace(self.observing, **changes))


# The base plan of the gate and of races. Samples are short, so that some in every block fall between two
# interruptions by other processes. There is no warm-up, since a slow first block slows every side alike.
PAIRED_PLAN = Plan(
    sampling=Sampling(
        warmup=0, warmup_seconds=0, sample_seconds=0.0003, iters=None, block_seconds=0.004, moves_memory=True
    ),
    schedule=Schedule(blocks=2),
)
