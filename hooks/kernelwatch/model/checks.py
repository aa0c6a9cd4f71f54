"""What the check of a case's results found, as far as the runner needs it."""

from dataclasses import dataclass, field
from typing import NamedTuple


class SavedOutput(NamedTuple):
    """An array that a kernel without a reference wrote."""

    path: str
    tolerance: float  # relative to its largest value
    is_steady: bool  # whether a second launch gave the same


class Accuracy(NamedTuple):
    """The errors of one output that passed its check."""

    error: float  # the largest difference, over the reference's largest magnitude
    element_error: float  # the largest relative error, weighted by the share of elements that reach it
    epsilon: float  # of its dtype; 0 for integers


class Fingerprint(NamedTuple):
    """A few elements and means of one output's reference, to compare between base and head."""

    size: int
    values: list[complex]
    allowances: list[float]  # by how much the tolerance lets each differ


@dataclass(kw_only=True)
class CheckResult:
    error: float | None = None  # the largest of any output; None if no reference was used
    epsilon: float = 0.0  # of the dtype in which the error arose
    mistakes: str | None = None  # says which elements of a wrong output are wrong
    notes: list[str] = field(default_factory=list)

    # The gate compares these between base and head. The dicts are by output.
    accuracies: dict[str, Accuracy] = field(default_factory=dict)
    input_digests: frozenset[str] = frozenset()
    fingerprints: dict[str, Fingerprint] = field(default_factory=dict)
    output_checksums: frozenset[int] = frozenset()
    saved_outputs: dict[str, SavedOutput] = field(default_factory=dict)  # only in a paired trial
    unused_iterators: list[str] = field(default_factory=list)  # those the benchmark got but never consumed
    by_own_class: bool = False  # whether head was checked by another class than base
