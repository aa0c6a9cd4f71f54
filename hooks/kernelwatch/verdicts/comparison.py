"""The verdicts, and what a comparison says of one case."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from kernelwatch.model.cases import AxisValue
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.probes import FailedProbe
from kernelwatch.model.reasons import INTERPRETED_REASON, ReasonCode

Verdict = Literal[
    "wrong",
    "failed",
    "missing",
    "less-accurate",
    "slower",
    "inconclusive",
    "fixed",
    "faster",
    "new",
    "skipped",
    "unchanged",
]
WORST_FIRST: tuple[Verdict, ...] = get_args(Verdict)
FAILING = WORST_FIRST[: WORST_FIRST.index("inconclusive")]
TIMED: tuple[Verdict, ...] = ("slower", "faster", "unchanged", "inconclusive")  # by the times alone
NOT_COMPARED: tuple[Verdict, ...] = ("new", "skipped")

BASE_FAILS_TOO = " (base fails too)"  # ends the reason of such a case


@dataclass
class Observed:
    """An observer's metric on both sides."""

    base: float
    head: float
    unit: str


@dataclass
class Clock:
    """The device's time or the host's on both sides, in seconds a call."""

    base: float
    head: float
    ratio: float | None = None
    low: float | None = None
    high: float | None = None
    verdict: Verdict = "inconclusive"


@dataclass
class ReportedFinding:
    """A finding of an explanation. Its text is one sentence, with users' names between backticks."""

    kind: str
    text: str


@dataclass(kw_only=True)
class Comparison:
    """The fields, in order, are the keys of a case in the report."""

    name: str
    verdict: Verdict
    ratio: float | None = None  # head over base
    low: float | None = None
    high: float | None = None
    reason: str | None = None
    base_value: float | None = None
    head_value: float | None = None
    unit: str | None = None
    base_error: float | None = None
    head_error: float | None = None
    threshold: float | None = None
    pairs: int = 0
    timer: str | None = None
    benchmark: str | None = None  # asv's name, with the parameters
    environment: str | None = None
    reproduce: str | None = None
    output: str | None = None  # the end of what a failing case printed
    axes: dict[str, AxisValue] = field(default_factory=dict)  # a timing class's further axes
    metrics: dict[str, Observed] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    accepted: bool = False  # it does not fail, whatever its verdict
    accepted_by: str | None = None
    to_accept: str | None = None  # the pattern that would accept a failing case
    departure: str | None = None  # a note on how base's suite and head's differed for this case
    looks_slower: bool = False  # the comparison was cut short before that could be decided
    identical: bool = False  # the same code ran on both sides, so that one pair sufficed
    compiled: bool = False  # it stands for CUDA kernels' compiled figures, which are no timings
    explained: bool = False  # a cause was looked for
    explanation: list[ReportedFinding] = field(default_factory=list)  # the likeliest cause first
    blocks_pass: bool = False  # it does not fail, but was not cleared either
    changed_memory: list[str] = field(default_factory=list)  # the metrics that moved, gated or not
    clocks: dict[str, Clock] = field(default_factory=dict)  # "device" and "host", where a device has events
    base_fails_too: bool = False  # it is wrong or failed on head, and on base as well
    probe: FailedProbe | None = None  # the one that made it wrong
    probes_passed: int = 0
    cause: str | None = None  # the edit that its explanation puts first
    profiled: bool = False
    unexamined: str | None = None  # a sentence on what its explanation did not look at
    to_explain: str | None = None  # the command that would look at that
    to_bisect: str | None = None  # the command that finds the commit, where several may have done it

    @property
    def is_only_compiled(self) -> bool:
        """Whether it passed on compiled figures alone. Those are counted separately from timed cases."""
        return self.compiled and not self.identical and self.verdict not in FAILING


def verdict_of_a_check(base: Measurement, head: Measurement) -> tuple[Verdict, str]:
    """The verdict where both sides passed their check, and at least one could not be timed."""
    if ReasonCode.INTERPRETED not in head.codes:
        return "new", f"on base: {INTERPRETED_REASON}"
    if ReasonCode.INTERPRETED not in base.codes:
        return "missing", f"now {INTERPRETED_REASON}"
    return "unchanged", INTERPRETED_REASON


def verdict_without_times(base: Measurement, head: Measurement) -> tuple[Verdict, str] | None:
    """The verdict and its reason, unless the case ran well on both sides."""
    if head.is_failure:
        also = BASE_FAILS_TOO if base.is_failure else ""
        return "wrong" if head.status == "wrong" else "failed", f"{head.reason}{also}"
    if head.status == "skipped":
        # Skipping a case that base got wrong hides it, and does not fix it.
        return "skipped" if base.status == "skipped" else "missing", str(head.reason)
    if base.status != "ok":
        return "fixed" if base.is_failure else "new", f"on base: {base.reason}"
    return None
