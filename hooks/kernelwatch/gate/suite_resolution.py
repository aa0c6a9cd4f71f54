"""Which suite's class runs a case. It is base's wherever that can run, or a change could weaken its check."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from kernelwatch.gate.acceptance import is_raised
from kernelwatch.gate.renamed_calls import renamed_calls
from kernelwatch.measuring.selection import Selection
from kernelwatch.measuring.side import Side
from kernelwatch.model.cases import Case, Catalogue
from kernelwatch.model.errors import BadInputError, NotComparableError
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.reasons import ReasonCode

UNGATED = "ungated"  # the tag of cases that are too long to be timed in alternating blocks
_AS_EDITED = " (as edited)"

Sides = Sequence[Side]  # base, then head; or head alone, which is then only checked
_RunTrial = Callable[[Sides], list[Measurement]]


class Suites:
    """The two commits under each version of the suite."""

    def __init__(self, primary: Sides, edited: Sides | None = None, later: Sides | None = None) -> None:
        """`primary` has base's suite, unless the working tree's replaces it.

        `edited` has head's, where the change edits the suite. `later` has one that neither commit has.
        """
        self.primary, self.edited = primary, edited
        self._by_precedence = [pair for pair in (primary, edited, later) if pair]

    @property
    def sides(self) -> list[Side]:
        return [side for pair in self._by_precedence for side in pair]

    def cases(self, selection: Selection) -> list[Case]:
        """The selected cases that any version of the suite would gate, before sharding."""
        if all(errors := [_of(side).broken.get("") for side in self.sides]):
            raise NotComparableError(f"the suite imports on neither commit: {errors[-1]}")
        if not any(_of(side).cases for side in self.sides):
            for message in _of((self.edited or self.primary)[-1]).unlisted.values():
                raise NotComparableError(message)
        chosen: dict[str, Case] = {}
        refusals = []
        for base, head in self._by_precedence:
            try:
                for case in selection.matching(
                    self._with_edited_kernels((_of(base).cases | _of(head).cases).values())
                ):
                    chosen.setdefault(case.name, case)
            except BadInputError as refusal:  # a tag or a preset may be known to one suite alone
                refusals.append(refusal)
        if len(refusals) == len(self._by_precedence):
            raise refusals[-1]
        cases = list(chosen.values())
        if UNGATED not in selection.tags:  # ungated cases still run if nothing else is selected
            cases = [case for case in cases if not self._is_ungated(case)] or cases
        # A module that head cannot import fails the gate, even if base cannot name its cases either.
        listed = _of((self.edited or self.primary)[-1])
        unnamed = [
            name for name in listed.broken | listed.unlisted if not any(case.is_in(name) for case in cases)
        ]
        return cases + [Case(module or "the suite", 0) for module in unnamed]

    def first_with(self, case: Case) -> Sides:
        if self.edited and case in self.primary[0].substitutes:
            return self.primary[0], self.edited[-1]
        having = (pair for pair in self._by_precedence if any(case.name in _of(side).cases for side in pair))
        return next(having, self.edited or self.primary)

    def _with_edited_kernels(self, cases: Collection[Case]) -> list[Case]:
        """Base's suite would hide an edit to timed code that lies in it, so each side also runs its own."""
        if not self.edited:
            return list(cases)
        base, head, twins = self.primary[0], self.edited[-1], []
        successors = _of(head).cases | renamed_calls(_of(base).cases, _of(head).cases)
        for case in cases:
            before, after = _of(base).cases.get(case.name), successors.get(case.name)
            if before and after and _inline_code_of(before) != _inline_code_of(after):
                twins.append(twin := replace(case, label=case.name + _AS_EDITED))
                base.substitutes[twin], head.substitutes[twin] = before, after
        return [*cases, *twins]

    def _is_ungated(self, case: Case) -> bool:
        versions = (_of(side).cases.get(case.name) for side in self.sides)
        return all(UNGATED in each.tags for each in [case, *filter(None, versions)])


class SuiteResolution:
    """Decides at the first trial which version of the suite runs a case, and keeps the report's note."""

    def __init__(self, suites: Suites, case: Case) -> None:
        self.sides = suites.first_with(case)
        case = self.sides[0].substitutes.get(case, case)
        self._case, self._edited, self._is_settled = case, suites.edited, False
        self.note: str | None = None
        self.raised_version: str | None = None
        self._in_head_suite = self._edited and _of(self._edited[-1]).cases.get(case.name)
        original = _of(suites.primary[0]).cases.get(case.name)
        if self._edited and self._in_head_suite and original and is_raised(original, self._in_head_suite):
            self.sides = self._edited
            self.raised_version = f"its version was raised to {self._in_head_suite.version}"
        self._is_on_base = self.sides is suites.primary or bool(_of(suites.primary[0]).import_error_of(case))
        self._has_two_classes = False
        self._is_added = self.sides is not suites.primary
        self._is_contested = self._edited is not None and self.sides is suites.primary

    def run_trial(self, trial: _RunTrial) -> list[Measurement]:
        """Base's measurement and head's."""
        base, head = self._run(trial)
        if self.raised_version and base.is_failure:  # base was not written for this class
            base.status, base.reason = "skipped", f"{self.raised_version}, and base does not pass that"
            base.codes = ReasonCode.NONE
        if self._is_added and meets_another_interface(base):
            base.status = "skipped"
        if self._is_contested and not self._is_settled:
            base, head = self._settle(trial, base, head)
        self._is_settled = True
        return [base, head]

    def _run(self, trial: _RunTrial) -> list[Measurement]:
        base, head = trial(self.sides)
        if (catalogue := self.sides[0].catalogue) and self._case.name not in catalogue.cases:
            # A suite that imports what base does not have yet is new, not broken.
            base.status = "failed" if base.is_failure and head.is_failure and self._is_on_base else "skipped"
        head.check.by_own_class = self._has_two_classes
        return [base, head]

    def _settle(self, trial: _RunTrial, base: Measurement, head: Measurement) -> list[Measurement]:
        assert self._edited
        cannot_run = head.status in ("failed", "skipped")
        if (
            cannot_run and base.status == head.status and self._in_head_suite
        ):  # base's class says nothing about the change
            self.sides, why = self._edited, head.reason
            base, head = self._run(trial)
            if head.status == "ok":
                self.note = f"base's class runs on neither commit ({why}), so head's was used"
        elif meets_another_interface(head):
            if not self._in_head_suite:
                broken = _of(self._edited[-1]).import_error_of(self._case)
                reason = broken or f"head's suite lacks it, and base's cannot run it: {head.reason}"
                return [base, replace(head, status="failed" if broken else "skipped", reason=reason)]
            self.sides, why = [self.sides[0], self._edited[-1]], head.reason
            self._has_two_classes = True
            base, head = self._run(trial)
            if head.status == "ok":
                self.note = f"base's class cannot call head's kernel ({why}), so head ran its own class"
        elif head.status == "ok":  # head's class must pass too, since the next change will be held to it
            (alone,) = trial(self._edited[-1:])
            if alone.is_failure:
                return [base, replace(alone, reason=f"by head's own class: {alone.reason}")]
            if alone.status == "skipped" or (
                self._in_head_suite and UNGATED in self._in_head_suite.tags - self._case.tags
            ):
                self.note = "head's suite leaves it out; base's suite ran it"
        return [base, head]


def meets_another_interface(measurement: Measurement) -> bool:
    return measurement.status in ("failed", "skipped") and ReasonCode.OTHER_INTERFACE in measurement.codes


def _inline_code_of(case: Case) -> str | None:
    return case.locator.inline_code if case.locator else None


def _of(side: Side) -> Catalogue:
    return side.catalogue or Catalogue()
