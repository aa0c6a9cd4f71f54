"""From the regressions of single cases on single machines to the few changes that caused them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kernelwatch.gate.acceptance import Acceptance
from kernelwatch.history.points import REGRESSION_KINDS, Regression, RegressionKind

_LATEST_ACCEPTANCE = 20  # commits after the change
_SEPARATE_KINDS = ("creep", "environment")  # kinds that share no cause with what one commit did

_Group = tuple[frozenset[int], list["Harm"]]  # with the suspects that they share


@dataclass(frozen=True)
class Harm:
    """One case's regression, with the commits that may have caused it."""

    regression: Regression
    names: tuple[str, str]  # the case's own, and asv's
    kernel: str  # what its sizes and dtypes share, on every machine
    environment: str
    suspects: frozenset[int]  # positions on the branch
    last: int  # the position at which the case was last measured

    @property
    def case(self) -> str:
        return self.names[0]

    @property
    def rank(self) -> tuple[int, float]:
        """Sorts the worst first."""
        return REGRESSION_KINDS.index(self.regression.kind), -(self.regression.ratio or 0)


@dataclass(frozen=True)
class Cause:
    """One change, with all the regressions that are put down to it."""

    suspects: list[int]  # oldest first
    harms: list[Harm]  # the one that describes it best comes first
    closed_by: str | None = None  # why it is not open

    @property
    def kind(self) -> RegressionKind:
        return self.harms[0].regression.kind


def causes_of(
    harms: Iterable[Harm],
    acceptances: Sequence[tuple[int, Acceptance]],
    set_aside: Callable[[Harm], str | None],
) -> list[Cause]:
    """The worst kind first, and then the newest. `acceptances` come with the positions of their commits."""
    narrowed = _narrowed(list(harms))
    accepted = {
        each: acceptance.source
        for at, acceptance in acceptances
        for each in _accepted_by(acceptance, at, narrowed)
    }
    groups: dict[tuple[frozenset[int], RegressionKind | None, str | None], list[Harm]] = {}
    for suspects, members in narrowed:
        kind = members[0].regression.kind
        for harm in members:
            why = accepted.get((harm.case, suspects)) or set_aside(harm)
            groups.setdefault((suspects, kind if kind in _SEPARATE_KINDS else None, why), []).append(harm)
    causes = []
    for (suspects, separate_kind, why), members in groups.items():
        members.sort(key=_by_creep if separate_kind == "creep" else _by_precision)
        causes.append(Cause(sorted(suspects), members, why))
    return sorted(
        causes,
        key=lambda each: (
            min(REGRESSION_KINDS.index(each.kind), REGRESSION_KINDS.index("slower")),
            -each.suspects[-1],
        ),
    )


def _accepted_by(
    acceptance: Acceptance, at: int, groups: Sequence[_Group]
) -> list[tuple[str, frozenset[int]]]:
    """The harms that an acceptance covers: its own commit's, or else each case's latest earlier one."""
    covered = [
        (harm.case, suspects, members[0].regression.kind)
        for suspects, members in sorted(groups, key=lambda group: max(group[0]))
        for harm in members
        if acceptance.covers(harm.names)
    ]
    at_this_commit = [
        (case, suspects) for case, suspects, kind in covered if at in suspects and kind != "creep"
    ]
    recent = (
        (case, suspects) for case, suspects, _ in covered if 0 < at - max(suspects) <= _LATEST_ACCEPTANCE
    )
    return at_this_commit or list(dict(recent).items())


def _by_creep(harm: Harm) -> tuple[float, ...]:
    return harm.regression.kind != "creep", *harm.rank


def _by_precision(harm: Harm) -> tuple[float, ...]:
    """A sort key that prefers fewer suspects, since a harm with more may include another commit's effect."""
    return harm.rank[0], len(harm.suspects), harm.rank[1]


def _narrowed(harms: Sequence[Harm]) -> list[_Group]:
    """Groups a kernel's similar harms. The machine that measured the most commits narrows the suspects."""
    creeps = _creeps([each for each in harms if each.regression.kind == "creep"])
    steps: dict[tuple[str, bool, bool], list[_Group]] = {}
    for harm in sorted(harms, key=lambda each: (len(each.suspects), each.rank)):
        if harm.regression.kind == "creep":
            continue
        is_slower = harm.regression.kind == "slower"
        groups_of_kernel = steps.setdefault(
            (harm.kernel, is_slower, harm.regression.kind == "environment"), []
        )
        overlapping = [at for at, (suspects, _) in enumerate(groups_of_kernel) if suspects & harm.suspects]
        # A machine that measures few commits sees a creep as one step.
        creeping = [
            members
            for suspects, members in creeps
            if is_slower
            and len(suspects & harm.suspects) > 1
            and any(each.kernel == harm.kernel for each in members)
        ]
        if overlapping:
            at = max(
                overlapping, key=lambda at: any(each.case == harm.case for each in groups_of_kernel[at][1])
            )
            groups_of_kernel[at] = groups_of_kernel[at][0] & harm.suspects, [*groups_of_kernel[at][1], harm]
        elif creeping:
            creeping[0].append(harm)
        else:
            groups_of_kernel.append((harm.suspects, [harm]))
    return [*creeps, *(group for groups in steps.values() for group in groups)]


def _creeps(harms: Sequence[Harm]) -> list[_Group]:
    """Groups overlapping creeps. Noise blurs their ends, so a suspect must be in at least half of them."""
    groups: list[list[Harm]] = []
    for harm in sorted(harms, key=lambda each: each.rank):
        if alike := [group for group in groups if _is_one_creep(group[0], harm)]:
            alike[0].append(harm)
        else:
            groups.append([harm])
    votes = (Counter(at for harm in group for at in harm.suspects) for group in groups)
    return [
        (frozenset(at for at in counts if 2 * counts[at] >= len(group)) or group[0].suspects, group)
        for group, counts in zip(groups, votes, strict=True)
    ]


def _is_one_creep(one: Harm, other: Harm) -> bool:
    sizes = len(one.suspects), len(other.suspects)
    return 2 * len(one.suspects & other.suspects) > (min if one.kernel == other.kernel else max)(sizes)
