"""A contender's process. It needs only the standard library, so that any Python can be one."""

import json
import sys
import time
from collections.abc import Callable
from statistics import median
from typing import Any, NamedTuple

_TURN_SECONDS = 0.25


class Pass(NamedTuple):
    timed: Callable[[], object]
    before: Callable[[], object] = lambda: None


def serve(prepare: Callable[..., dict[str, Pass]]) -> None:
    """Each line of input names a case and a pass, and is answered with the median seconds of some calls."""
    current, passes = None, dict[str, Any]()
    for line in sys.stdin:
        case, name = json.loads(line)
        if case != current:
            passes.clear()
            current, passes = case, prepare(**case)
        print(json.dumps(_take_turn(passes[name]) if name in passes else None), flush=True)


def _take_turn(chosen: Pass) -> float:
    """The first call finds the caches taken by another contender, and does not count."""
    times: list[float] = []
    while sum(times[1:]) < _TURN_SECONDS:
        chosen.before()
        started = time.perf_counter()
        chosen.timed()
        times.append(time.perf_counter() - started)
    return median(times[1:])
