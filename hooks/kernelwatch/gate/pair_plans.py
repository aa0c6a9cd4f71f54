"""How each pair of processes measures a case. The first pair checks it, and later ones last longer."""

import math
from collections.abc import Collection

from kernelwatch.config.settings import Settings
from kernelwatch.model.measurements import FIRST_CALL, OBSERVERS
from kernelwatch.model.plan import PAIRED_PLAN, Plan
from kernelwatch.verdicts.evidence import Evidence

_CHECKED_SECONDS = 0.04  # more than in a run, whose warm-up is checked too
# Watching the memory takes a call of its own. The odd rounds take the cases in one order, so an import that
# several cases share is charged to the same one each time.
_PAIRS_WITH_MEMORY = (1, 3, 5)
_SHORT_TRIAL_SECONDS, _PAIRS_WITH_SHORT_TRIALS = 0.5, 4
_LONGEST_TRIAL_SECONDS = 2.0
_SHORTEST_UNCHECKED_SECONDS = 0.04  # a trial that checks results is longer, since it may be the only one
_USUAL_START_SECONDS = 0.4
_PRECISION = 0.25  # of the threshold: five such pairs put a 99% interval well inside it
_SHARE_OF_SCATTER = 0.5  # a pair need not be much more precise than the scatter between pairs
_PROFILED_BLOCKS = 4
_LONGEST_SAMPLED_CALL_SECONDS, _LONG_TRIAL_SECONDS = 0.2, 5.0


def plan_for_pair(pair: int, evidence: Evidence, settings: Settings) -> Plan:
    gated, is_first = settings.gated_observers, pair == 1
    seconds = _SHORT_TRIAL_SECONDS * max(1, pair / _PAIRS_WITH_SHORT_TRIALS)
    plan = (
        PAIRED_PLAN.with_checking(
            uses_reference=is_first, trusted_checksums=evidence.checked_outputs, seconds=_CHECKED_SECONDS
        )
        .with_sampling(cold_cache=settings.cold_cache, number=evidence.number)
        .with_observing(imports=pair in _PAIRS_WITH_MEMORY or bool(gated), compilation=FIRST_CALL in gated)
        .with_schedule(
            precision=max(_PRECISION * evidence.threshold, _SHARE_OF_SCATTER * evidence.scatter),
            trial_seconds=min(seconds, _LONGEST_TRIAL_SECONDS),
            usual_start_seconds=_USUAL_START_SECONDS,
        )
    )
    if is_first and evidence.case.source.checks_results:
        return plan
    return plan.with_schedule(shortest_trial_seconds=_SHORTEST_UNCHECKED_SECONDS)


def observers_for_pair(pair: int, gated: Collection[str]) -> list[str]:
    return [name for name in OBSERVERS if pair in _PAIRS_WITH_MEMORY or name in (*gated, FIRST_CALL)]


def without_samples(plan: Plan) -> Plan:
    """The plan without any timing, for a single side that is only checked."""
    return plan.with_schedule(blocks=0, precision=None).with_observing(imports=False)


def plan_for_profiles(evidence: Evidence, profilers: tuple[str, ...], seconds: float) -> Plan:
    """The plan of a profiled trial. It warms up and takes samples first, unless that would take long."""
    plan = (
        PAIRED_PLAN.with_checking(uses_reference=False, calls=0, seconds=0)
        .with_sampling(number=evidence.number)
        .with_observing(profilers=profilers, profile_seconds=seconds)
    )
    # A plain benchmark's setup runs again for each sample.
    repeats_a_long_setup = (
        not evidence.case.source.describes_cases and evidence.trial_seconds > _LONG_TRIAL_SECONDS
    )
    if repeats_a_long_setup or not 0 < evidence.call_seconds < _LONGEST_SAMPLED_CALL_SECONDS:
        return plan.with_schedule(blocks=0)
    return plan.with_schedule(blocks=_PROFILED_BLOCKS, precision=math.inf)
