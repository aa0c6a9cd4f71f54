"""The outcome of one comparison."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from kernelwatch.formatting.sentences import listed
from kernelwatch.gate.acceptance import lines_for
from kernelwatch.gate.report.causes import CauseGroup, grouped_by_cause
from kernelwatch.model.environments import TwoEnvironments
from kernelwatch.model.errors import ExitCode
from kernelwatch.verdicts.comparison import FAILING, NOT_COMPARED, WORST_FIRST, Comparison

_MOST_PACKAGES = 12


@dataclass
class Report:
    base: str  # a commit's hash, or what the user typed if that names none
    head: str
    head_is_working_tree: bool = False
    machine: str | None = None
    shard: str | None = None
    runner: str | None = None  # I/N, where N machines each compare the whole selection
    selected: int = 0  # the cases of all shards together
    strict: bool = False
    seconds: float = 0.0
    sources: dict[str, list[str]] = field(default_factory=lambda: {"base": [], "head": []})
    notes: list[str] = field(default_factory=list)
    problem: str | None = None  # why the comparison did not take place, or did not end
    problem_code: ExitCode = ExitCode.UNDECIDED
    log: str | None = None  # of the build that failed
    flame_graph: str | None = None  # the file, where a case was profiled
    cases: list[Comparison] = field(default_factory=list)
    environments: TwoEnvironments | None = None  # where each side has its own

    @classmethod
    def refusal(cls, base: str, head: str, reason: str) -> "Report":
        return cls(base, head, problem=reason, problem_code=ExitCode.BAD_INPUT)

    @property
    def counts(self) -> Counter[str]:
        totals = Counter(case.verdict for case in self.cases if not case.is_only_compiled)
        return Counter({verdict: totals[verdict] for verdict in WORST_FIRST if totals[verdict]})

    @property
    def never_run(self) -> int:
        """How many cases the time budget left unrun. Any of them may be wrong, so the gate cannot pass."""
        return sum(case.verdict == "inconclusive" and not case.pairs for case in self.cases)

    @property
    def is_unfinished(self) -> bool:
        return bool(self.problem or self.never_run or self.uncleared() or self.no_common_case())

    @property
    def has_run_a_case(self) -> bool:
        """Whether any case ran on either commit. If none did, the gate can neither accept nor pass."""
        return any(
            case.verdict != "skipped" and not (case.verdict == "failed" and case.base_fails_too)
            for case in self.cases
        )

    @property
    def exit_code(self) -> ExitCode:
        if self.problem and self.problem_code != ExitCode.UNDECIDED:
            return self.problem_code
        if any(map(self.fails, self.cases)):
            return ExitCode.WORSE
        return ExitCode.OK if self.has_run_a_case and not self.is_unfinished else ExitCode.UNDECIDED

    @property
    def detectable(self) -> float | None:
        """The largest slowdown that the interval of an unchanged case leaves room for."""
        bounds = [case.high - 1 for case in self._unchanged_times() if case.high]
        return max(0.0, *bounds) if bounds else None

    def fails(self, case: Comparison) -> bool:
        would_fail = case.verdict in FAILING or (self.strict and case.verdict == "inconclusive")
        return would_fail and not case.accepted

    def uncleared(self) -> list[Comparison]:
        """The cases that do not fail, and yet keep the gate from passing."""
        doubtful = (case for case in self.worst_first() if case.blocks_pass or case.looks_slower)
        return [case for case in doubtful if not case.accepted and not self.fails(case)]

    def lines_to_accept(self) -> list[str]:
        patterns = [case.to_accept for case in self.worst_first() if case.to_accept]
        has_no_commits = self.environments and self.base == self.head
        return list(lines_for(patterns)) if self.has_run_a_case and not has_no_commits else []

    def worst_first(self) -> list[Comparison]:
        def rank(case: Comparison) -> tuple[bool, int, float]:
            ratio = case.ratio or 1.0
            return (
                not self.fails(case),
                WORST_FIRST.index(case.verdict),
                ratio if case.verdict == "faster" else -ratio,
            )

        return sorted(self.cases, key=rank)

    def headline(self) -> str:
        """The verdict in one line. It holds none of the users' text, so it needs no escaping."""
        answer = {ExitCode.OK: "Passed", ExitCode.WORSE: "Failed"}.get(self.exit_code, "No verdict")
        counts = self.counts
        parts = [f"{count} {verdict}" for verdict, count in counts.items() if verdict not in NOT_COMPARED]
        if not_compared := [f"{counts[verdict]} {verdict}" for verdict in NOT_COMPARED if counts[verdict]]:
            total = sum(counts[verdict] for verdict in NOT_COMPARED)
            parts.append(f"{total} not compared ({', '.join(not_compared)})")
        if self.never_run:
            parts[list(counts).index("inconclusive")] += f" ({self.never_run} never run)"
        if uncleared := sum(bool(case.pairs) or case.verdict != "inconclusive" for case in self.uncleared()):
            parts[-1] += f"; {uncleared} not cleared"
        if compiled := sum(case.is_only_compiled and case.verdict != "skipped" for case in self.cases):
            parts.append(f"{compiled} only compiled")
        if not parts:
            parts = ["nothing was compared" if self.problem else "no case is selected"]
        if accepted := sum(case.accepted for case in self.cases):
            parts[-1] += f"; {accepted} accepted"
        return f"{answer}: {', '.join(parts)}."

    def sensitivity(self) -> str | None:
        if self.detectable is None:
            return None
        thresholds = sorted({case.threshold or 0.0 for case in self._unchanged_times()})
        span = " to ".join(f"{100 * each:.3g}%" for each in dict.fromkeys([thresholds[0], thresholds[-1]]))
        return (
            f"A slowdown of more than {self.detectable:.1%} is ruled out in each unchanged timing "
            f"(99% intervals; threshold {span})."
        )

    def identical_cases(self) -> str | None:
        count = sum(case.identical for case in self.cases)
        is_prose = not any(case.pairs for case in self.cases if case.identical)
        how = (
            "and data on both sides, so not timed" if is_prose else "ran on both sides, so one pair sufficed"
        )
        return f"{count} identical: the same code {how}." if count else None

    def passed_probes(self) -> str | None:
        counts = [case.probes_passed for case in self.cases if case.probes_passed]
        return f"{sum(counts)} probes passed, in {len(counts)} of the cases." if counts else None

    def with_explanations(self) -> list[Comparison]:
        """The cases whose explanation is shown. Compiled figures that stayed the same are left out."""
        return [
            case for case in self.worst_first() if case.explanation or (case.explained and not case.compiled)
        ]

    def causes(self) -> list[CauseGroup]:
        return grouped_by_cause(self.with_explanations())

    def no_common_case(self) -> str | None:
        """Why two environments have no verdict, as when base's lacks a package that every case imports."""
        verdicts = self.counts.keys()
        if self.environments and verdicts & {"new", "fixed"} and verdicts <= {"fixed", *NOT_COMPARED}:
            return "No case ran in both environments."
        return None

    def differing_packages(self, quote: Callable[[str], str] = str) -> str | None:
        """`quote` is applied to the parts that hold users' text."""
        if not self.environments or (packages := self.environments.packages) is None:
            return None
        moves = [quote(f"{each.name} {each.base or 'none'} -> {each.head or 'none'}") for each in packages]
        if not moves:
            return "The two environments have the same versions of Python and of every package."
        return f"The environments differ in {listed(moves, _MOST_PACKAGES)}."

    def commits(self) -> str:
        base, head = self.base[:10], "the working tree" if self.head_is_working_tree else self.head[:10]
        if self.environments:
            return f"{base} in {self.environments.base} -> {head} in {self.environments.head}"
        return f"{base} -> {head}"

    def _unchanged_times(self) -> list[Comparison]:
        return [case for case in self.cases if case.verdict == "unchanged" and case.timer and case.high]
