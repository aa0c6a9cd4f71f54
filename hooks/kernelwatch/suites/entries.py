"""The case and error types that both YAML formats share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

Location = tuple[str | int, ...]  # the keys and positions that lead to a value, from the top of the file
Warn = Callable[[Location, str], None]

MOST_CASES = 200_000  # of one file


@dataclass(frozen=True)
class SuiteCase:
    """Its name is `<workload>_<size>_<dtype>_<kind>_<variant>`, and no other entry affects these parts."""

    workload: str
    dtype: str
    size: str  # tells apart all cases of one workload and dtype that differ; equal cases may repeat it
    spec: Any  # a GemmSpec or a LaunchSpec; the timing class finds it as `self.specs[size]`
    parameters: Callable[[], Mapping[str, object]]  # for --verbose; lazy, since it doubles a listing's time
    invalid: str | None = None  # why it cannot run anywhere
    flops: float = 0.0  # of one call, for the cap on work
    label: str | None = None  # its name instead, where the format has a rule for names
    version: str | None = None  # a digest of the inputs, where the name does not determine them

    def too_much_work(self, max_gflop: float) -> str | None:
        if self.flops <= 1e9 * max_gflop:
            return None
        return f"a call takes {self.flops / 1e9:.3g} GFLOP, and max_gflop is {max_gflop:g}"


class SuiteError(Exception):
    """A fault in a combination of keys. The reader adds the file and the line."""

    def __init__(self, location: Location, problem: str) -> None:
        super().__init__(problem)
        self.location = location
