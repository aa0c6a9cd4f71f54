"""`asv profile` on a timing class: the profile of its calls, without its setup and its checks."""

import marshal
import pstats
from types import SimpleNamespace
from typing import Any

from kernelwatch.asv_plugin.discovery import is_the_harnesses
from kernelwatch.asv_plugin.environments import side_of
from kernelwatch.history.run import SelectedClasses
from kernelwatch.measuring.core import measure_cases
from kernelwatch.model.errors import BadInputError
from kernelwatch.model.plan import Checking, Observing, Plan, Sampling
from kernelwatch.model.profiles import CALL_PROFILE, ProfilerFailure

_PLAN = Plan(
    checking=Checking(uses_reference=False),
    sampling=Sampling(warmup_seconds=0, iters=1),
    observing=Observing(profilers=(CALL_PROFILE,)),
)


def profile(classes: SelectedClasses, original: Any, benchmarks: Any, env: Any, **options: Any) -> Any:
    """As in asv, the selected cases of the method add up to one profile."""
    (name,) = benchmarks
    if classes.workspace.settings.stock or not is_the_harnesses(benchmarks[name]):
        return original(benchmarks, env, **options)
    side = side_of(classes, env)
    cases = [case for case in classes.cases if case.benchmark == name]
    measurements = [each for (each,) in measure_cases([side], cases, (), _PLAN)]
    profiles = [profile for each in measurements for profile in each.profiles.get(CALL_PROFILE, ())]
    failures = [each for each in profiles if isinstance(each, ProfilerFailure)]
    if len(failures) == len(profiles):
        reasons = [each.reason for each in failures] + [each.reason for each in measurements if each.reason]
        raise BadInputError(f"{name} was not profiled: {next(iter(reasons), 'it has no case to time')}")
    return SimpleNamespace(get_profile=lambda _: _sum_of([each for each in profiles if each not in failures]))


def _sum_of(profiles: list[bytes]) -> bytes:
    whole = pstats.Stats()
    for each in profiles:
        whole.add(SimpleNamespace(stats=marshal.loads(each), create_stats=lambda: None))  # type: ignore[arg-type]
    return marshal.dumps(vars(whole)["stats"])
