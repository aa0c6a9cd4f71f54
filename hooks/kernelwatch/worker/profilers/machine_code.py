"""The instructions at which a call's threads spend their time, with the code around them."""

import ctypes
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from subprocess import PIPE

from kernelwatch.model.profiles import Address, MachineCode, ProfilerFailure
from kernelwatch.worker.profilers import ProfiledCall, Profiler
from kernelwatch.worker.profilers.live_code import FunctionNames, allow_ptrace_by_children, mappings

_SECONDS = 0.3
_AROUND_BYTES = 2048  # a longer loop is judged by the instructions near each sample
_NOT_ALLOWED = "Machine code was not sampled: this system does not show where a process's threads are."


class HotInstructions(Profiler):
    def profile(self, target: ProfiledCall) -> MachineCode | ProfilerFailure:
        allow_ptrace_by_children()
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("sampling_profiler.py"))]
        command += [str(os.getpid()), str(ctypes.addressof(target.is_running))]
        with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE) as sampler:
            if sampler.stdout and sampler.stdout.readline():
                target.run_for_samples(_SECONDS)
            addresses, _ = sampler.communicate()
        if sampler.returncode:
            return ProfilerFailure(_NOT_ALLOWED)
        return _with_their_code(Counter(int(word, 16) for word in addresses.split()))


def _with_their_code(counts: Counter[int]) -> MachineCode:
    profile, names = MachineCode(), FunctionNames()
    for start, end, offset, file in mappings():
        spans: list[list[int]] = []
        for at in sorted(at for at in counts if start <= at < end):
            profile.samples[Address(at, file, at - start + offset, names.at(at, bool(file)))] = counts[at]
            if not spans or at - _AROUND_BYTES > spans[-1][1]:
                spans.append([max(start, at - _AROUND_BYTES), 0])
            spans[-1][1] = min(end, at + _AROUND_BYTES)
        profile.code |= {first: ctypes.string_at(first, last - first) for first, last in spans}
    return profile


PROFILER = HotInstructions
