"""Running and judging probes. `kernelwatch.probing` chooses them, and takes both sides through them."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np

from kernelwatch.worker.arrays import Host
from kernelwatch.worker.checks.reference_cache import References
from kernelwatch.worker.checks.tolerances import Tolerance

HostArrays = Mapping[str, Host]


class Subject(Protocol):
    """A case that has been set up for probes, at one size and in one layout.

    An implementer may assume that nothing is timed, that only one subject is open at a time, and that its
    first call is on the inputs that it drew. It must seed whatever is random before every call.
    """

    has_reference: bool
    has_own_rule: bool  # whether `require_right` takes the place of `reference`
    parameters: Collection[str]  # the inputs that a module owns, which no caller lays out or makes extreme

    def inputs(self, generation: int) -> HostArrays:
        """The case's own first (0) or second (1) inputs."""

    def layouts(self) -> Mapping[str, list[str]]:
        """The layouts that each input and output could have been given."""

    def call(self, inputs: HostArrays | None, keeps_outputs: bool = False) -> dict[str, Host]:
        """Loads any inputs, poisons the outputs unless it `keeps_outputs`, and returns the new ones.

        Raises WrongResultError if the kernel changed an input or wrote out of bounds.
        """

    def reference(self, inputs: HostArrays) -> References:
        """The right outputs. The floats among `inputs` are in double precision."""

    def nearest(self, references: References, inputs: HostArrays, outputs: HostArrays) -> References:
        """Where several results are right, the one nearest to `outputs`. It may raise WrongResultError."""

    def require_right(self, inputs: HostArrays, outputs: HostArrays, is_first_input: bool) -> None: ...

    def tolerance(self, output: str, dtype: np.dtype[Any]) -> Tolerance | None:
        """The tolerance that the case states, if any."""

    def judged_dtype(self, output: str, values: Host) -> np.dtype[Any]:
        """The dtype whose precision the output is held to."""

    def close(self) -> None: ...
