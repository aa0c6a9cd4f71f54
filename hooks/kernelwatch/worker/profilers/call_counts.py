"""The Python functions that one call runs, and how often it runs each."""

import cProfile
import inspect
import pstats
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from types import CodeType

from kernelwatch.model.profiles import Calls
from kernelwatch.model.traces import Code
from kernelwatch.worker.profilers import ProfiledCall, Profiler

_IN_A_NEW_PROCESS = """
import cProfile, sys
_, file, statement, setup = sys.argv
exec(setup, names := {})
cProfile.Profile(builtins=False).runctx(statement, names, names).dump_stats(file)
"""


class CallCounts(Profiler):
    def profile(self, target: ProfiledCall) -> dict[Code, Calls]:
        profile = cProfile.Profile(subcalls=False, builtins=False)
        target.run(0, lambda: profile)
        return calls_in(profile)


def calls_in(profile: cProfile.Profile) -> dict[Code, Calls]:
    """Counts only what a caller decides: no recursive call, and a generator once, whatever it yields."""
    calls: dict[Code, Calls] = {}
    for each in profile.getstats():
        if isinstance(each.code, CodeType):
            code = Code(each.code.co_filename, each.code.co_firstlineno, each.code.co_name)
            count, own_seconds, seconds = calls.get(code, (0, 0.0, 0.0))  # Numba makes a code object a call
            is_resumed = each.code.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE)
            count += 1 if is_resumed else each.callcount - each.reccallcount
            calls[code] = Calls(count, own_seconds + each.inlinetime, seconds + each.totaltime)
    return calls


def calls_in_a_new_process(statement: str, setup: str, variables: Mapping[str, str]) -> dict[Code, Calls]:
    with TemporaryDirectory() as folder:
        file = str(Path(folder, "profile"))
        command = [sys.executable, "-c", _IN_A_NEW_PROCESS, file, statement, setup]
        subprocess.run(command, env=variables, check=True, capture_output=True)
        entries = vars(pstats.Stats(file))["stats"].items()
    return {Code(*code): Calls(count, own, whole) for code, (count, _, own, whole, _) in entries}


PROFILER = CallCounts
