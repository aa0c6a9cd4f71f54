"""How long a step of a case may take, and what is said when it takes longer."""

import math
from typing import NamedTuple

from kernelwatch.model.cases import Case

# Compiling and tuning take minutes where a call takes milliseconds.
_TIMES_LONGER, _MOST_EXTRA_SECONDS = 10, 600.0
_MOST_EXTRA_IDLE_SECONDS = 120.0  # a compiler keeps a core busy, and a deadlock does not
_COMPILING_STEPS = {
    "load": "importing its module",
    "set_up_cache": "it",
    "open": "its setup and first call",
    "record": "its setup and first call",
}
_OTHER_STEPS = {
    "warm_up": "its warm-up",
    "take_block": "a block of its samples",
    "profile": "its profile",
    "close": "its last check and teardown",
    "start_probes": "starting its probes",
    "end_probes": "its teardown",
}


class Limit(NamedTuple):
    seconds: float
    step: str
    advice: str
    idle_seconds: float = math.inf

    def complaint(self, seconds: float, was_idle: bool) -> str:
        waiting = ", mostly waiting" if was_idle else ""
        return f"{self.step} took over {seconds:g} s{waiting}; {self.advice}"


def limit_for(task: str, case: Case, by_command: float | None, default: float) -> Limit:
    timeout, place = by_command or case.timeout or default, "on the benchmark or its class"
    if task == "set_up_cache" and case.cache_timeout:
        timeout, place = case.cache_timeout, "on `setup_cache`"
    elif by_command:
        place = "with `-a timeout=SECONDS`"
    if task == "load":  # no one case is to blame for an import
        timeout = max(timeout, default)
    advice = f"to allow more, set `timeout` above {timeout:g} {place}"
    if case.locator and not by_command:
        advice = f"to allow more, set `default_benchmark_timeout` above {timeout:g} in asv.conf.json"
    if task in _OTHER_STEPS:
        return Limit(timeout, _OTHER_STEPS[task], advice)
    seconds = min(_TIMES_LONGER * timeout, timeout + _MOST_EXTRA_SECONDS)
    return Limit(seconds, _COMPILING_STEPS[task], advice, timeout + _MOST_EXTRA_IDLE_SECONDS)
