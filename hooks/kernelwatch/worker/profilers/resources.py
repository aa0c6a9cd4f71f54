"""What a call takes of the host: processors, page faults, and arithmetic on subnormal numbers."""

import ctypes
import platform
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kernelwatch.model.profiles import Resources
from kernelwatch.worker.profilers import ProfiledCall, Profiler

_SECONDS = 0.08
_HAS_FLAG = (sys.platform, platform.machine()) == ("linux", "x86_64")
_MXCSR = 7  # the index of the MXCSR register among the words of fenv_t
_DENORMAL_OPERAND = 0x2  # C has no name for this flag, so no library clears it


class ResourceUse(Profiler):
    def profile(self, target: ProfiledCall) -> Resources:
        used, met = [0.0, 0.0, 0.0], []

        @contextmanager
        def counting() -> Iterator[None]:
            _take_the_flag()
            before = _counters()
            yield
            used[:] = (total + now - then for total, now, then in zip(used, _counters(), before, strict=True))
            met.append(_take_the_flag())

        calls, seconds = target.run(_SECONDS, counting)
        in_all_threads, in_caller, faults = (each / calls for each in used)
        share = max(map(_share_of_subnormals, target.outputs()), default=0.0)
        return Resources(
            seconds / calls, in_all_threads, max(0, in_all_threads - in_caller), faults, all(met), share
        )


def _counters() -> tuple[float, float, float]:
    return time.process_time(), time.thread_time(), resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def _take_the_flag() -> bool:
    if not _HAS_FLAG:
        return False
    libm, state = ctypes.CDLL(None), (ctypes.c_uint32 * 8)()
    libm.fegetenv(state)
    was_raised = bool(state[_MXCSR] & _DENORMAL_OPERAND)
    state[_MXCSR] &= ~_DENORMAL_OPERAND
    libm.fesetenv(state)
    return was_raised


def _share_of_subnormals(values: Any) -> float:
    """The share of values that are subnormal. It tests bits, since a CPU may be set to read them as zero."""
    exponent = {"float32": 0xFF << 23, "float64": 0x7FF << 52}.get(values.dtype.name)
    if not exponent or not values.size:
        return 0.0
    bits = values.reshape(-1).view(f"u{values.itemsize}")
    return float((((bits & exponent) == 0) & ((bits << 1) != 0)).mean())


PROFILER = ResourceUse
