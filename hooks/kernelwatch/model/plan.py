"""How a case is to be measured. The defaults are those of `asv run` and `kernelwatch run`."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Plan:
    check: bool = True  # otherwise the first result is trusted, and only one that differs is judged
    checked_outputs: tuple[
        frozenset[int], ...
    ] = ()  # the checksums of the only results that are then trusted
    remembers: bool | None = None  # whether every call needs new inputs; None for the check to find out
    # This many calls in a row are checked one by one, and after the timing more while the seconds last.
    checked_calls: int = 10
    checked_seconds: float = 0.01
    keeps_graph: bool = True  # whether one forward pass may serve many backward ones, where that is safe
    keeps_jax_code: bool = False  # whether a timing class's first call may load it, instead of compiling
    cold_cache: bool = False
    roofline: bool = False  # whether to add the device's ceilings, which take seconds to measure
    watches_imports: bool = False  # whether the observers also watch the case's module being imported
    traced_folders: tuple[str, ...] = ()  # whose functions are recorded as they run, outside the turns
    timeout: float | None = None  # of each step, in place of the case's own

    warmup: int = 3  # calls, at the least
    # A device that wakes slowly gives steady, wrong times meanwhile; GPUs take up to about 150 ms.
    warmup_seconds: float = 0.2

    number: int | None = None  # calls a sample; otherwise enough to last `sample_seconds`
    sample_seconds: float = 0.002  # a thousand times the resolution of CUDA's events

    # A turn is the samples that one side takes while the others are suspended.
    turns: int = 1  # of each side, at the least; with none, the case is only checked
    iters: int | None = 20  # samples a turn; otherwise as many as fill `turn_seconds`
    block_seconds: float = 5.0

    # Two commits take turns until their log ratio has this standard error, or for `visit_seconds`.
    precision: float | None = None
    trial_seconds: float = 0.0
    shortest_trial_seconds: float = 0.1
    usual_start_seconds: float = 0.0  # a visit that starts sooner ends sooner, since another costs little
    shares_number: bool = True  # whether all sides make as many calls a sample as the slowest
    moves_memory: bool = False  # whether a timing class's memory gets other pages before each turn
    planted: float | None = None  # a slowdown of the last side; the others pay only its overhead
    profilers: tuple[str, ...] = ()  # observers that then make calls of their own, on each side in turn
    deadline: float = math.inf  # by the runner's monotonic clock

    @property
    def is_paired(self) -> bool:
        return self.precision is not None
