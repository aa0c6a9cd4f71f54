"""Comparing head's results with base's, wherever base agrees with itself."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernelwatch.model.results import Capture, Captures, Origin, ValuePart
from kernelwatch.verdicts.rounding import RoundingLimit

_ENOUGH_RUNS = 8  # that differ on head, while none does on base, to show that head is wrong now and then
_MOST_JUDGED_APART = 8  # elements, as of a tuple with a result and a time
_SHOWN_CHARACTERS = 40
_PRINTED_PRECISION = 1e-6  # a number within a text may have been computed in 32 bits
_ADDRESS = r"(?<=at )0x[0-9a-fA-F]{6,}"
_DECIMAL = re.compile(r"(-?\d+\.\d{6,}(?:e[-+]?\d+)?)")


class WrongNumbers(NamedTuple):
    head: NDArray[Any]
    base: NDArray[Any]
    is_wrong: NDArray[Any]


class ResultDifference(NamedTuple):
    reason: str
    numbers: WrongNumbers | None = None  # where whole arrays of one shape differ


@dataclass
class ResultsVerdict:
    agreeing: int = 0  # values, each an array or a scalar
    uncompared: int = 0
    difference: ResultDifference | None = None  # the first; the counts stop there


def compare_results(base: Captures, head: Captures, has_perturbed: bool) -> ResultsVerdict:
    """The verdict on the runs so far. More runs can only take a difference back.

    `has_perturbed` says that base was tried on perturbed inputs, whether or not that worked.
    """
    origins = base.exact[0].results
    returned = _compare(base, head, has_perturbed, [each for each in origins if each.is_returned])
    if returned.agreeing or returned.difference:
        return returned
    calls = _compare(base, head, has_perturbed, [each for each in origins if not each.is_returned])
    calls.uncompared += returned.uncompared
    if not calls.agreeing and not calls.difference:  # a case that gave nothing must show in the count
        calls.uncompared = max(1, calls.uncompared)
    return calls


def _compare(base: Captures, head: Captures, has_perturbed: bool, origins: list[Origin]) -> ResultsVerdict:
    verdict = ResultsVerdict()
    for origin in origins:
        result = base.exact[0].results[origin]
        for path, part in result.parts.items():
            if path in result.unwritten or (not path and part.kind == "none"):
                continue
            outcome = _PartJudge(base, origin, path, has_perturbed).judge(head)
            if isinstance(outcome, ResultDifference):
                verdict.difference = outcome
                return verdict
            verdict.uncompared += outcome == "unknown"
            verdict.agreeing += outcome == "same" and part.kind in ("numbers", "texts", "none")
    return verdict


_Outcome = Literal["same", "unknown"] | ResultDifference


class _PartJudge:
    """Judges one part by base's first run."""

    def __init__(self, base: Captures, origin: Origin, path: str, has_perturbed: bool) -> None:
        self._base, self._origin, self._path, self._has_perturbed = base, origin, path, has_perturbed
        self._result = base.exact[0].results[origin]
        self._part = self._result.parts[path]
        self._outcomes: dict[ValuePart | None, _Outcome] = {}
        self._is_steady: NDArray[Any] | None = None  # by element

    def judge(self, head: Captures) -> _Outcome:
        first = self._outcome_in(head.exact[0])
        if not isinstance(first, ResultDifference):
            return first
        if self._drew_otherwise(head.exact[0]) or not self._base_agrees_with_itself():
            return "unknown"
        outcomes = [self._outcome_in(each) for each in head.exact]
        differences = [each for each in outcomes if isinstance(each, ResultDifference)]
        if len(differences) == len(outcomes):
            return differences[0]
        if len(differences) < _ENOUGH_RUNS:
            return "unknown"
        runs = f"in {len(differences)} of {len(outcomes)} runs"
        return differences[0]._replace(reason=f"{runs}, {differences[0].reason}")

    def _drew_otherwise(self, head: Capture) -> bool:
        """Whether head had other random numbers, which a right rewrite may draw."""
        (before, after), on_head = self._result.generators, head.results[self._origin].generators
        return before != on_head[0] or after not in (before, on_head[1])

    def _base_agrees_with_itself(self) -> bool:
        varying = [each for each in map(self._outcome_in, self._base.exact[1:]) if each != "same"]
        masks = [
            each.numbers.is_wrong for each in varying if isinstance(each, ResultDifference) and each.numbers
        ]
        if not varying or len(masks) < len(varying):
            return not varying
        # Elements of a random array may agree by chance, but then others do in each run.
        is_padding = masks[0].mean() <= 0.5 and all(np.array_equal(masks[0], each) for each in masks)
        self._is_steady, self._outcomes = ~np.any(masks, axis=0), {}
        return bool(is_padding or masks[0].size <= _MOST_JUDGED_APART)

    def _part_in(self, capture: Capture) -> ValuePart | None:
        result = capture.results.get(self._origin)
        return result.parts.get(self._path) if result else None

    def _outcome_in(self, capture: Capture) -> _Outcome:
        if (part := self._part_in(capture)) == self._part:
            return "unknown" if self._part.kind == "opaque" else "same"
        if part not in self._outcomes:
            self._outcomes[part] = self._compared_with(part, capture) if part else "unknown"
        return self._outcomes[part]

    def _compared_with(self, other: ValuePart, capture: Capture) -> _Outcome:
        part, kinds = self._part, {self._part.kind, other.kind}
        if "opaque" in kinds or ("object" in kinds and "none" not in kinds):
            return "unknown"
        if part.kind != other.kind:
            # A list of rows and a matrix, or a sparse and a dense one, may hold the same.
            is_rearranged = kinds <= {"items", "numbers", "texts", "sparse"} and (
                part.shape[:1] == other.shape[:1] and max(len(part.shape), len(other.shape)) > 1
            )
            return (
                "unknown"
                if is_rearranged
                else self._differs(f"is {_sketch(other)}, and on base {_sketch(part)}")
            )
        if part.shape != other.shape:
            if (0,) in (part.shape, other.shape) and part.shape[:1] == other.shape[:1]:
                return "same"
            return self._differs(f"is {_sketch(other)}, and on base {_sketch(part)}{_odd_texts(part, other)}")
        if part.sample != other.sample:
            return "unknown"
        if part.kind == "texts":
            return self._compared_texts(other, [*self._base.exact[0].side_texts, *capture.side_texts])
        return self._compared_numbers(other)

    def _compared_texts(self, other: ValuePart, side_texts: list[str]) -> _Outcome:
        incidental = re.compile("|".join([*map(re.escape, sorted(side_texts, key=len)[::-1]), _ADDRESS]))
        for at, pair in enumerate(zip(self._part.data, other.data, strict=True)):
            if pair[0] != pair[1]:
                before, after = (incidental.sub("...", str(each)) for each in pair)
                if not _say_the_same(before, after):
                    start = max(0, _common_length(before, after) - _SHOWN_CHARACTERS // 2)
                    place = self._place_of(at) + (f" from character {start} on" if start else "")
                    return self._differs(
                        f"is {_quoted(after[start:])}{place}, and on base {_quoted(before[start:])}"
                    )
        return "same"

    def _compared_numbers(self, other: ValuePart) -> _Outcome:
        base, head = _numbers_in(self._part), _numbers_in(other)
        scattered = list(self._perturbed(self._base.scattered)) if self._has_perturbed else None
        upward = list(self._perturbed(self._base.upward))
        is_wrong = RoundingLimit(base, self._part.epsilon, self._result.operands, scattered, upward).wrong_in(
            head
        )
        if self._is_steady is not None:
            is_wrong = is_wrong & self._is_steady
        if not (count := np.count_nonzero(is_wrong)):
            return "same"
        at = int(np.argmax(is_wrong))
        values = f"is {head.flat[at]!s}, and on base {base.flat[at]!s}"
        if base.size > 1:
            elements = f"{count} of {base.size} {'sampled ' if self._part.sample else ''}elements"
            values = f"differs from base's in {elements}; the first,{self._place_of(at)}, {values}"
        return self._differs(values, None if self._part.sample else WrongNumbers(head, base, is_wrong))

    def _perturbed(self, captures: Iterable[Capture]) -> Iterator[NDArray[Any]]:
        for part in filter(None, map(self._part_in, captures)):
            if (part.kind, part.shape, part.sample) == ("numbers", self._part.shape, self._part.sample):
                yield _numbers_in(part)

    def _place_of(self, at: int) -> str:
        flat = next(islice(chain(*self._part.sample), at, None), at)
        return f" at {list(map(int, np.unravel_index(flat, self._part.shape)))}" if self._part.shape else ""

    def _differs(self, how: str, numbers: WrongNumbers | None = None) -> ResultDifference:
        path, _, summary = self._path.partition(" (its ")
        within = f", at `{path}`," if path else ""
        return ResultDifference(f"{self._origin.text}{within}{summary and f' (its {summary}'} {how}", numbers)


def _numbers_in(part: ValuePart) -> NDArray[Any]:
    assert isinstance(part.data, bytes)
    numbers = np.frombuffer(part.data, part.dtype)
    return numbers if part.sample else numbers.reshape(part.shape)


def _say_the_same(first: str, second: str) -> bool:
    """Whether two texts are equal but for the last digits of long decimal numbers."""
    before, after = _DECIMAL.split(first), _DECIMAL.split(second)
    return before[::2] == after[::2] and all(
        math.isclose(float(old), float(new), rel_tol=_PRINTED_PRECISION)
        for old, new in zip(before[1::2], after[1::2], strict=True)
    )


def _common_length(first: str, second: str) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((at for at, (old, new) in pairs if old != new), min(len(first), len(second)))


def _quoted(text: str) -> str:
    return repr(text[:_SHOWN_CHARACTERS]) + ("..." if len(text) > _SHOWN_CHARACTERS else "")


def _sketch(part: ValuePart) -> str:
    if part.shape:
        what = "sparse elements" if part.kind == "sparse" else part.kind
        return f"{'x'.join(map(str, part.shape))} {what.removesuffix('s') if part.shape == (1,) else what}"
    if part.kind == "numbers":
        return str(_numbers_in(part))
    if part.kind == "texts":
        return _quoted(str(part.data[0]))
    return {"none": "None", "object": "an object"}.get(part.kind, f"a {part.kind}")


def _odd_texts(base: ValuePart, head: ValuePart) -> str:
    """Names a text, such as a key, that only one side has."""
    sides: Sequence[tuple[str, ValuePart, ValuePart]] = (("base", base, head), ("head", head, base))
    for role, having, lacking in sides if base.kind == "texts" and not base.sample else ():
        if odd := set(having.data) - set(lacking.data):
            return f"; only {role} has {_quoted(min(map(str, odd)))}"
    return ""
