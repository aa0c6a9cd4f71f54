"""A probe is an untimed call on an input that is derived from a case's own."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

PROBE_KINDS = SIZES, STRIDES, VALUES = "sizes", "strides", "values"
MODERATE_VALUES = "moderate-values"  # in a class's `probes`: no NaN, no infinity and nothing near overflow
OWN_INPUT = "own input"  # the kind of a call that is no probe, but is compared with base's in the same way
SECOND_INPUT = "second input"  # the change that loads the other of a case's own two inputs
ENDS = LARGEST_LAST, SMALLEST_LAST = "largest last", "smallest last"  # values that need an odd size


class Probe(NamedTuple):
    kind: str
    size: str
    change: str = ""  # one of the layouts or the values in `worker/probes`
    arrays: tuple[str, ...] = ()  # those that it changes; for a second input, those that it leaves
    condition: str = ""  # the change in words, as in "x is transposed"
    leaves_the_range: bool = False  # of an input, so that head may refuse it, as `bincount` does a negative


@dataclass(kw_only=True)
class ProbeRun:
    """What one side did with a probe."""

    # It is "refused" by an exception, and "broken" by a crash, a hang or a write out of bounds. A probe that
    # is "void" says nothing about the kernel, as when this side's class has no such array.
    status: Literal["ran", "refused", "broken", "void"]
    reason: str = ""
    hit_a_limit: bool = False  # of time or of memory
    agrees: bool = False  # with base's outputs, so closely that nothing needs judging
    seconds: float = 0.0
    seconds_at_work: float = 0.0  # an estimate of those that no compiler took
    may_compile: bool = False
    largest_integer: int = -1  # among its inputs, which may be indices into a dimension


@dataclass(kw_only=True)
class ProbeSurvey:
    """A case at the size at which its strides and values are probed."""

    call_seconds: float
    shapes: list[tuple[int, ...]]  # of its inputs
    has_nan: bool  # in an output
    has_infinity: bool
    has_unwritten: bool  # elements in an output, as in the halo of a stencil
    stale_inputs: list[str]  # those whose new values the kernel ignores, where no reference objects
    scales: dict[str, float]  # the largest finite magnitude of each output
    probes: list[Probe] = field(default_factory=list)  # of strides and values, the likeliest to fail first


class Judgement(NamedTuple):
    # A probe is "outside" the kernel's domain if base is wrong on it, or if it has no right answer.
    outcome: Literal["right", "wrong", "less-accurate", "outside"]
    reason: str = ""
    error: float = 0.0
    is_costly: bool = False  # to repeat, as a hang is


@dataclass
class FailedProbe:
    """The fields are the keys of `probe` in the gate's report."""

    kind: str
    text: str

    @property
    def reason(self) -> str:
        return f"on a probe of {self.kind}, it is {self.text}"
