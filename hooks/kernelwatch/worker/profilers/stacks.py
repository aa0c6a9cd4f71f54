"""A sampled profile of a call's Python frames, by py-spy."""

import os
import re
import signal
import subprocess
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from kernelwatch.model.profiles import Frame, ProfilerFailure, Samples, Stacks
from kernelwatch.model.worker_options import Options
from kernelwatch.worker.profilers import HARNESS_FOLDER, ProfiledCall, Profiler
from kernelwatch.worker.profilers.compiled_programs.dynamo import function_named
from kernelwatch.worker.profilers.live_code import FunctionNames, allow_ptrace_by_children

_SECONDS = 0.6
_FRAME = re.compile(r"(.*?) \(([^(].*?)(?::(\d+))?\)")
_NO_PY_SPY = "No profile was taken: `pip install py-spy` beside kernelwatch."


class SampledStacks(Profiler):
    rate = 800  # samples a second; py-spy stops the process for each, and falls behind at higher rates
    options: tuple[str, ...] = ()

    def profile(self, target: ProfiledCall) -> Samples | ProfilerFailure:
        if not (py_spy := Options.from_environment().py_spy):
            return ProfilerFailure(_NO_PY_SPY)
        allow_ptrace_by_children()
        with TemporaryDirectory() as folder:
            file = Path(folder, "stacks")
            command = [py_spy, "record", *self.options, "--idle", "--full-filenames", "--format=raw"]
            command += [f"--rate={self.rate}", f"--pid={os.getpid()}", f"--output={file}"]
            calls = 0
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as sampler:
                assert sampler.stdout
                if b"Sampling" in (log := sampler.stdout.readline()):
                    try:
                        calls = target.run_for_samples(_SECONDS)
                    finally:
                        sampler.send_signal(signal.SIGINT)
                log += sampler.communicate()[0]
            if sampler.returncode or not file.exists():
                first = log.decode(errors="replace").strip().partition("\n")[0]
                return ProfilerFailure(f"No profile was taken, since py-spy says: {first}")
            return Samples(stacks_in(file.read_text(errors="replace"), FunctionNames()), calls, self.rate)


def stacks_in(text: str, names: FunctionNames) -> Stacks:
    """Parses py-spy's raw format, in which a line holds frames, outermost first, and a count."""
    stacks = Counter[tuple[Frame, ...]]()
    for line in text.splitlines():
        joined, _, count = line.rpartition(" ")
        frames = [_frame_of(each, names) for each in joined.split(";")]
        functions = [frame.function.rpartition(".")[2] for frame in frames]  # qualified from Python 3.11 on
        if (mark := ProfiledCall.profiled_calls.__name__) in functions:
            below = [
                each
                for each in frames[functions.index(mark) + 1 :]
                if not each.file.startswith(HARNESS_FOLDER)
            ]
            stacks[tuple(each for at, each in enumerate(below) if below[at - 1 : at] != [each])] += int(count)
    return dict(stacks)


def _frame_of(text: str, names: FunctionNames) -> Frame:
    function, file, line = match.groups() if (match := _FRAME.fullmatch(text)) else (text, "", None)
    file = "" if file == "?" else file
    if re.fullmatch("0x[0-9a-f]+", function):  # an address differs from one process to the next
        function = names.at(int(function, 16), bool(file)) or Path(file).name or "(compiled in memory)"
    return Frame(function_named(function), file, int(line or 0))


PROFILER = SampledStacks
