"""`asv profile` on a timing class: the profile of its calls, without its setup and its checks."""

import marshal
import pstats
from types import SimpleNamespace
from typing import Any

from kernelwatch.asv_plugin import session
from kernelwatch.asv_plugin.discovering import is_ours
from kernelwatch.measuring.core import measure_cases
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.plan import Checking, Observing, Plan, Sampling
from kernelwatch.model.profiles import CALL_PROFILE, ProfilerFailure

_PLAN = Plan(
    checking=Checking(uses_reference=False),
    sampling=Sampling(warmup_seconds=0, iters=1),
    observing=Observing(profilers=(CALL_PROFILE,)),
)


def profile(original: Any, benchmarks: Any, env: Any, **how: Any) -> Any:
    """As in asv, the selected cases of the method add up to one profile."""
    state, (name,) = session.current(), benchmarks
    if state.settings.stock or not is_ours(benchmarks[name]):
        return original(benchmarks, env, **how)
    cases = [case for case in state.cases if case.benchmark == name]
    found = [each for (each,) in measure_cases([state.side_in(env)], cases, (), _PLAN)]
    profiles = [profile for each in found for profile in each.profiles.get(CALL_PROFILE, ())]
    if not (profiles := [each for each in profiles if not isinstance(each, ProfilerFailure)]):
        reasons = [each.reason for each in [*profiles, *found] if each.reason]
        raise BadInputError(f"{name} was not profiled: {next(iter(reasons), 'it has no case to time')}")
    return SimpleNamespace(get_profile=lambda _: _sum_of(profiles))


def _sum_of(profiles: list[bytes]) -> bytes:
    whole = pstats.Stats()
    for each in profiles:
        whole.add(SimpleNamespace(stats=marshal.loads(each), create_stats=lambda: None))  # type: ignore[arg-type]
    return marshal.dumps(vars(whole)["stats"])
