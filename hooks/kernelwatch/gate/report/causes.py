"""The explained cases in groups, so that a cause which many share is reported once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from kernelwatch.formatting.sentences import listed, quoted
from kernelwatch.verdicts.comparison import Comparison, ReportedFinding


@dataclass
class CauseGroup:
    lead: Comparison
    others: list[Comparison] = field(default_factory=list)

    def remark(self) -> str | None:
        """A sentence that names the others."""
        if not self.others:
            return None
        count = f"{len(self.others)} more case{'s' * (len(self.others) > 1)}"
        names = listed([quoted(each.name) for each in self.others], 2)
        if self.lead.cause:
            return f"The same edit comes first in {count}: {names}."
        return f"Nothing else was found in {count}: {names}."

    def additions(self) -> list[tuple[Comparison, list[ReportedFinding]]]:
        """The others' findings of kinds that have not been reported for this cause yet."""
        kinds, additions = {each.kind for each in self.lead.explanation}, []
        for case in self.others:
            if new := [each for each in case.explanation if each.kind not in kinds]:
                kinds.update(each.kind for each in new)
                additions.append((case, new))
        return additions


def grouped_by_cause(cases: Sequence[Comparison]) -> list[CauseGroup]:
    """`cases` come worst first. Each group is led by its worst case that was profiled, if any was."""
    groups: dict[Hashable, list[Comparison]] = {}
    for case in cases:
        texts = tuple(each.text for each in case.explanation)
        groups.setdefault((case.verdict, case.compiled, case.accepted, case.cause or texts), []).append(case)
    led = (
        sorted(each, key=lambda case: (bool(case.unexamined), not case.profiled)) for each in groups.values()
    )
    return [CauseGroup(lead, others) for lead, *others in led]
