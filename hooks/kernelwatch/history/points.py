"""What the history knows of one case at one commit, and what it means for that to have got worse."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, get_args

from kernelwatch.history.paired_ratios import Pairing
from kernelwatch.model.ceilings import Roof

# "unexplained" is a failure with no record of its own, as when the commit did not build. asv then marks
# every case, also those that the run had not selected.
State = Literal["ok", "failed", "wrong", "skipped", "unexplained"]

RegressionKind = Literal["wrong", "not running", "less accurate", "slower", "creep", "environment"]
REGRESSION_KINDS: tuple[RegressionKind, ...] = get_args(RegressionKind)  # the worst first
DEVICE_TIME_ROSE = "its device time rose, and these figures are that time"
_MOST_UPDATES = 5  # how many software updates a message names


class Conditions(NamedTuple):
    """What was recorded beside a value. Most points share theirs with their neighbours."""

    state: State
    version: str | None
    reason: str | None = None
    timer: str | None = None
    driver: str | None = None
    software: tuple[tuple[str, str], ...] = ()
    flops: float | None = None
    bytes: float | None = None
    epsilon: float = 0.0
    notes: tuple[str, ...] = ()
    is_disturbed: bool = False

    @property
    def method(self) -> tuple[str | None, str | None]:
        """Values that were taken in different ways are never compared."""
        return self.version, self.timer


class Point(NamedTuple):
    commit: str
    value: float | None
    error: float | None
    conditions: Conditions
    row: dict[str, Any]
    position: int  # of the case in the row
    metrics: dict[str, float]  # the observers' values, by name
    machine: str = ""
    pairing: Pairing | None = None
    roof: Roof | None = None
    installed: Mapping[str, str] = {}  # the versions of the system and of all packages, loaded or not

    @property
    def has_run(self) -> bool:
        return self.conditions.state in ("ok", "failed", "wrong")

    @property
    def source(self) -> str:
        """The commit that was actually timed. Earlier releases copied points between identical commits."""
        return (self.pairing and self.pairing.same_as) or self.commit

    def updates_since(self, earlier: "Point") -> str:
        """The driver and package updates since `earlier`, in words. A package must be listed in both."""
        if self.conditions is earlier.conditions and self.installed is earlier.installed:
            return ""
        old, new = (
            {"the driver": each.conditions.driver, **dict(each.conditions.software), **each.installed}
            for each in (earlier, self)
        )
        changed = [name for name in new if new[name] and old.get(name) and old[name] != new[name]]
        named = ", ".join(f"{name} from {old[name]} to {new[name]}" for name in changed[:_MOST_UPDATES])
        return named + (f" and {len(changed) - _MOST_UPDATES} more" if changed[_MOST_UPDATES:] else "")

    def statistic(self, name: str) -> float | None:
        values = self.row.get(f"stats_{name}")
        return values and values[self.position]


@dataclass(frozen=True)
class Regression:
    kind: RegressionKind
    before: Point | None  # the last good measurement
    after: Point  # the first bad one; of a creep, the first at its full height
    old: float | None = None
    new: float | None = None
    reason: str | None = None
    cleared: frozenset[str] = frozenset()  # commits in between that are known to have had no part in it
    is_paired: bool = False  # whether it was found in the ratios to an anchor
    is_disturbed: bool = False  # whether its new level rests on disturbed times

    @property
    def ratio(self) -> float | None:
        return self.new / self.old if self.old and self.new and self.old > 0 else None

    def disturbed_in(self, count: int, total: int) -> "Regression":
        doubt = f"other work or throttling disturbed {count} of the {total} times since"
        return replace(self, reason="; ".join(filter(None, [self.reason, doubt])), is_disturbed=True)
