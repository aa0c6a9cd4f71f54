"""The status and the reason codes that a worker gives an exception."""

import pytest

from kernelwatch.model.errors import MissingKernelError, NotInCommit, OutOfMemory, Skip, WrongResultError
from kernelwatch.model.reasons import ReasonCode
from kernelwatch.worker.__main__ import failure_of


@pytest.mark.parametrize(
    ("error", "status", "codes"),
    [
        (NotInCommit("zoo.new"), "skipped", ReasonCode.NOT_IN_COMMIT | ReasonCode.OTHER_INTERFACE),
        (Skip("this commit has no use for it"), "skipped", ReasonCode.NONE),
        (OutOfMemory("needs 9 GB"), "skipped", ReasonCode.PREVENTED),
        (Skip("CUDA-capable device(s) is/are busy or unavailable"), "skipped", ReasonCode.DEVICE_TAKEN),
        (MissingKernelError("a.cl lacks it"), "failed", ReasonCode.BAD_INPUT | ReasonCode.OTHER_INTERFACE),
        (AttributeError("prepare"), "failed", ReasonCode.OTHER_INTERFACE),
        (ValueError("too many values to unpack"), "failed", ReasonCode.OTHER_INTERFACE),
        (RuntimeError("Cannot re-initialize CUDA in forked subprocess"), "failed", ReasonCode.REFUSES_FORK),
        (ValueError("Another profiling tool is already active"), "failed", ReasonCode.PROFILER_TAKEN),
        (RuntimeError("died of SIGSEGV, mostly waiting"), "failed", ReasonCode.NONE),
        (WrongResultError("the argument fork is wrong", 1.0), "wrong", ReasonCode.NONE),
    ],
)
def test_codes(error, status, codes):
    failure = failure_of(error)
    assert (failure.status, failure.codes) == (status, codes)
