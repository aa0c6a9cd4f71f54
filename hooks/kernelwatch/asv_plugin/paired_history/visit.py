"""One commit's turn in a paired history, with the stored points around it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kernelwatch.history.anchoring import Pairing
from kernelwatch.history.neighbours import Neighbour
from kernelwatch.model.cases import Case


@dataclass(frozen=True)
class CommitInHistory:
    repo: Any
    environment: Any  # as `asv run` has it
    commit: str
    versions: dict[Case, str]  # of the cases that can be paired
    neighbours: list[Neighbour]

    @property
    def shared(self) -> Any:
        """The environment from which the sides borrow."""
        return getattr(self.environment, "shared", self.environment)

    def points_of(self, case: Case) -> Iterator[tuple[Neighbour, Pairing]]:
        """Those of the case's present version, the nearest first."""
        for neighbour in self.neighbours:
            found = neighbour.details.paired.get(case.asv_name)
            if found and found.version == self.versions[case]:
                yield neighbour, found
