"""What the check of a case's results found, as far as the runner needs it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kernelwatch.model.probes import FailedProbe

SINGLE_EPSILON = 2.0**-23  # of float32, in which narrower formats take their sums


class Accuracy(NamedTuple):
    """The errors of one output that passed its check."""

    error: float  # the largest difference, over the reference's largest magnitude
    element_error: float  # the largest relative error, weighted by the share of elements that reach it
    epsilon: float  # of its dtype; 0 for integers
    mean_error: float = math.inf  # by root mean squares; infinite where too few elements would make it luck


@dataclass(kw_only=True)
class CheckResult:
    error: float | None = None  # the largest of any output; None if no reference was used
    epsilon: float = 0.0  # of the dtype in which the error arose
    mistakes: str | None = None  # says which elements of a wrong output are wrong
    notes: list[str] = field(default_factory=list)
    outputs: tuple[str, ...] = ()  # the names of those that count

    # The gate compares these between base and head.
    accuracies: dict[str, Accuracy] = field(default_factory=dict)  # by output
    terms: int = 1  # of the longest sum in an element; measured only where the error is large enough to ask
    variation: float = 0.0  # of calls without a reference on one input; above 1 it is more than rounding
    is_random: bool = False  # whether they vary by that much even with the generators seeded
    input_digests: frozenset[str] = frozenset()
    reference_digest: int | None = None  # on the first input
    results_digest: int | None = None  # on both inputs
    output_checksums: frozenset[int] = frozenset()
    unused_iterators: list[str] = field(default_factory=list)  # those the benchmark got but never consumed

    # The gate sets these on head's result.
    by_own_class: bool = False  # whether head was checked by another class than base
    loss: str | None = None  # says how it differs from base's by more than rounding, yet within its tolerance
    doubt: str | None = None  # why it could not be compared with base's, though nothing else checks it
    probe: FailedProbe | None = None
    probes_passed: int = 0


def may_come_from_a_long_sum(accuracy: Accuracy) -> bool:
    """Whether the gate might call this error a loss, unless `CheckResult.terms` explains it."""
    return (
        0 < accuracy.epsilon <= SINGLE_EPSILON
        and max(accuracy.error, accuracy.element_error) > 8 * accuracy.epsilon
    )


def share_their_inputs(base: frozenset[str], head: frozenset[str], has_two_classes: bool) -> bool:
    """Whether two sides' input digests match. A class of head's own may add inputs, or drop some."""
    return base == head or (has_two_classes and (base <= head or head <= base))


def matching_outputs(base: Sequence[str], head: Sequence[str]) -> dict[str, str]:
    """Head's name for each of base's outputs that it has. A class of head's own may have renamed some."""
    renamed = iter([name for name in head if name not in base] if len(base) == len(head) else [])
    return {name: other for name in base if (other := name if name in head else next(renamed, None))}
