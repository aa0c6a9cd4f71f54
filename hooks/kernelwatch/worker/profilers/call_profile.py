"""Python's own profile of a call, in the form that `asv profile` shows."""

import cProfile
import marshal

from kernelwatch.worker.profilers import ProfiledCall, Profiler

_SECONDS = 0.2


class CallProfile(Profiler):
    def profile(self, target: ProfiledCall) -> bytes:
        profile = cProfile.Profile()
        target.run(_SECONDS, lambda: profile)
        profile.create_stats()
        return marshal.dumps(profile.stats)


PROFILER = CallProfile
