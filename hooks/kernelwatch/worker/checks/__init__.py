"""Deciding whether a kernel computed the right thing.

`accuracy.py` is the usual check of a timing class, and calls the other modules here. `unreferenced.py` takes
its place in a class without a reference. Two checks have rules of their own: `base_class/judged.py` replaces
its `_judge`, and `sources/yaml_suites/opencl_check.py` all of it.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol

from kernelwatch.model.checks import CheckResult
from kernelwatch.model.plan import Checking

if TYPE_CHECKING:
    from kernelwatch.worker.checks.repeats import Repeats

CallWatcher = AbstractContextManager[object]  # entered around the kernel's call alone
UNWATCHED = nullcontext()


class Check(Protocol):
    """The check of one timing method. A timing class names its type in `_check_type`.

    An implementer may assume that it is made after the setup, from the benchmark, the method's name, its
    parameters and a `ReferenceCache` or None. The steps then come in the order below, with the samples after
    the first. Nothing that it does is timed.

    An implementer must raise `WrongResultError` for a wrong result, and any other error for a faulty class.
    Each of the two inputs gets one call inside `watch`, with nothing else in it but the wait for the device.
    """

    @property
    def repeats(self) -> "Repeats | None":
        """The checker of results between samples, if any. Only an `AccuracyCheck` may have one."""

    def first_input(self, watch: CallWatcher = UNWATCHED) -> None: ...

    def second_input(self, watch: CallWatcher = UNWATCHED) -> None:
        """Puts other values into the same arrays, which shows a kernel that returns its last result."""

    def repeat(self, checking: Checking) -> None:
        """Checks several consecutive calls, to expose race conditions."""

    def result(self) -> CheckResult:
        """The outcome of the checks. Its `error` is None if there was no reference."""
