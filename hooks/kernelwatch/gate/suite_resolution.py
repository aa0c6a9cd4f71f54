"""Whose class runs a case. A change does not judge itself, so it is base's wherever that can run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kernelwatch.gate.acceptance import is_raised
from kernelwatch.measuring.selection import Selection
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.errors import BadInputError, NotComparableError
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.reasons import ReasonCode

UNGATED = "ungated"  # the tag of cases that are too long to be timed in turns

Sides = Sequence[Side]  # base, then head; or head alone, which is then only checked
_RunTrial = Callable[[Sides], list[Measurement]]


class Suites:
    """The two commits under each version of the suite."""

    def __init__(self, judging: Sides, edited: Sides | None = None, later: Sides | None = None) -> None:
        """`edited` has head's suite, where the change edits it; `later` has one that neither commit has."""
        self.judging, self.edited = judging, edited
        self._by_authority = [pair for pair in (judging, edited, later) if pair]

    @property
    def sides(self) -> list[Side]:
        return [side for pair in self._by_authority for side in pair]

    def cases(self, selection: Selection) -> list[Case]:
        """Those that any suite would gate, in all shards."""
        if all(errors := [_of(side).broken.get("") for side in self.sides]):
            raise NotComparableError(f"the suite imports on neither commit: {errors[-1]}")
        chosen: dict[str, Case] = {}
        refusals = []
        for base, head in self._by_authority:
            try:
                for case in selection.matching(list((_of(base).cases | _of(head).cases).values())):
                    chosen.setdefault(case.name, case)
            except BadInputError as refusal:  # a tag or a preset may be known to one suite alone
                refusals.append(refusal)
        if len(refusals) == len(self._by_authority):
            raise refusals[-1]
        cases = list(chosen.values())
        if UNGATED not in selection.tags:  # a selection of nothing else still gets them
            cases = [case for case in cases if not self._is_ungated(case)] or cases
        # A module that head cannot import fails the gate, even if base cannot name its cases either.
        broken = _of((self.edited or self.judging)[-1]).broken
        unnamed = [name for name in broken if not any(case.is_in(name) for case in cases)]
        return cases + [Case(module or "the suite", 0) for module in unnamed]

    def first_with(self, case: Case) -> Sides:
        having = (pair for pair in self._by_authority if any(case.name in _of(side).cases for side in pair))
        return next(having, self.edited or self.judging)

    def _is_ungated(self, case: Case) -> bool:
        versions = (_of(side).cases.get(case.name) for side in self.sides)
        return all(UNGATED in each.tags for each in [case, *filter(None, versions)])


class SuiteResolution:
    """Settles at the first visit which sides run one case, and keeps what the report must say of that."""

    def __init__(self, suites: Suites, case: Case) -> None:
        self._case, self._edited, self._is_settled = case, suites.edited, False
        self.sides = suites.first_with(case)
        self.note: str | None = None
        self.raised_version: str | None = None
        self._own = self._edited and _of(self._edited[-1]).cases.get(case.name)
        original = _of(suites.judging[0]).cases.get(case.name)
        if self._edited and self._own and original and is_raised(original, self._own):
            self.sides = self._edited
            self.raised_version = f"its version was raised to {self._own.version}"
        self._is_on_base = self.sides is suites.judging or bool(_of(suites.judging[0]).import_error_of(case))
        self._are_classes_apart = False
        self._is_added = self.sides is not suites.judging
        self._is_contested = self._edited is not None and self.sides is suites.judging

    def hear(self, visit: _RunTrial) -> list[Measurement]:
        """Base's measurement and head's."""
        base, head = self._visit(visit)
        if self.raised_version and base.is_failure:  # base was not written for this class
            base.status, base.reason = "skipped", f"{self.raised_version}, and base does not pass that"
            base.codes = ReasonCode.NONE
        if self._is_added and meets_another_interface(base):
            base.status = "skipped"
        if self._is_contested and not self._is_settled:
            base, head = self._settle(visit, base, head)
        self._is_settled = True
        return [base, head]

    def _visit(self, visit: _RunTrial) -> list[Measurement]:
        base, head = visit(self.sides)
        if (known := self.sides[0].catalogue) and self._case.name not in known.cases:
            # A suite that imports what base does not have yet is new, not broken.
            base.status = "failed" if base.is_failure and head.is_failure and self._is_on_base else "skipped"
        head.check.by_own_class = self._are_classes_apart
        return [base, head]

    def _settle(self, visit: _RunTrial, base: Measurement, head: Measurement) -> list[Measurement]:
        assert self._edited
        cannot_run = head.status in ("failed", "skipped")
        if cannot_run and base.status == head.status and self._own:  # so base's class judges nothing
            self.sides, why = self._edited, head.reason
            base, head = self._visit(visit)
            if head.status == "ok":
                self.note = f"base's class runs on neither commit ({why}), so head's was used"
        elif meets_another_interface(head):
            if not self._own:
                broken = _of(self._edited[-1]).import_error_of(self._case)
                reason = broken or f"head's suite lacks it, and base's cannot run it: {head.reason}"
                return [base, replace(head, status="failed" if broken else "skipped", reason=reason)]
            self.sides, why = [self.sides[0], self._edited[-1]], head.reason
            self._are_classes_apart = True
            base, head = self._visit(visit)
            if head.status == "ok":
                self.note = f"base's class cannot call head's kernel ({why}), so head ran its own class"
        elif head.status == "ok":  # head's class is what will judge the next change
            (own,) = visit(self._edited[-1:])
            if own.is_failure:
                return [base, replace(own, reason=f"by head's own class: {own.reason}")]
            if own.status == "skipped" or (self._own and UNGATED in self._own.tags - self._case.tags):
                self.note = "head's suite leaves it out; base's suite ran it"
        return [base, head]


def meets_another_interface(found: Measurement) -> bool:
    return found.status in ("failed", "skipped") and ReasonCode.OTHER_INTERFACE in found.codes


def _of(side: Side) -> Catalogue:
    return side.catalogue or Catalogue()
