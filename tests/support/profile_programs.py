"""A program that profiles the `call` of each file that it is given, and pickles the profiles by folder."""

import pickle
import runpy
import sys
from pathlib import Path

from kernelwatch.model.profiles import COMPILED_PROGRAMS
from kernelwatch.worker.profilers import ProfiledCall, profiler_named

if __name__ == "__main__":
    profiles = {}
    for file in map(Path, sys.argv[2:]):
        profiler = profiler_named(COMPILED_PROGRAMS, None)
        names = runpy.run_path(str(file))
        names["call"]()
        profiles[file.parent.name] = profiler.profile(ProfiledCall(names["call"]))
        names.get("afterwards", tuple)()
    Path(sys.argv[1]).write_bytes(pickle.dumps(profiles))
