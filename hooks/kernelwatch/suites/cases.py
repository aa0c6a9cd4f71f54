"""What a format makes of a file."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

Location = tuple[str | int, ...]  # the keys and positions that lead to a value, from the top of the file
Spec = TypeVar("Spec")

MOST_CASES = 200_000  # of one file


@dataclass(frozen=True)
class SuiteCase(Generic[Spec]):
    """Its name is `<workload>_<size>_<dtype>_<kind>_<variant>`, so none of these may depend on other entries."""

    workload: str  # letters, digits and underscores
    dtype: str
    size: str  # tells apart all cases of one workload and dtype that differ; equal cases may repeat it
    spec: Spec  # the timing class finds it as `self.specs[size]`
    parameters: Mapping[str, object]  # all of them, for --verbose
    invalid: str | None = None  # why it cannot run anywhere
    flops: float = 0.0  # of one call, for the cap on work


class SuiteError(Exception):
    """A fault that shows only across keys. The reader adds the file and the line."""

    def __init__(self, location: Location, problem: str) -> None:
        super().__init__(problem)
        self.location = location
