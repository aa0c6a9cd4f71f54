"""Timing one function, or two in turns."""

import gc
import math
import random
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import median
from typing import Any, cast

from kernelwatch.functions.agreement import disagreements, outcome_of
from kernelwatch.functions.arguments import Arguments, arrays_shared_by
from kernelwatch.functions.results import Compared, Measured
from kernelwatch.functions.values import is_lazy, leaves_of, needs_a_wait, read_through, waited_for
from kernelwatch.functions.waiter import Waiter
from kernelwatch.model.cases import Case
from kernelwatch.model.measurements import Measurement
from kernelwatch.model.plan import Plan
from kernelwatch.model.timing import Timing
from kernelwatch.verdicts.evidence import Evidence
from kernelwatch.verdicts.statistics import estimate
from kernelwatch.verdicts.stopping_rule import Rounds
from kernelwatch.worker.arrays.any_array import on_host
from kernelwatch.worker.timers.compilations import RECOMPILED, compilations
from kernelwatch.worker.timers.sampler import take_block, warm_up
from kernelwatch.worker.timers.timer import CallTimer

Function = Callable[..., Any]

_ALONE = Plan(warmup=1, iters=None, block_seconds=0.04)
_TURNS_ALONE, _FEWEST_TURNS, _LONGEST_SECONDS = 12, 3, 5.0
_IN_TURNS = Plan(
    warmup=1, warmup_seconds=0.04, sample_seconds=0.0003, iters=None, block_seconds=0.003, precision=0
)
_TRIES_FOR_CHANCE = 4  # further calls of f, which show whether a difference is its own randomness
_BLOCK_SECONDS = 0.1  # of alternating turns, which stand for one of the gate's pairs


def measure(f: Function, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None) -> Measured:
    """The time of `f(*args, **kwargs)`, with a wait for the device that its result is on."""
    arguments, waiter = Arguments(args, kwargs), Waiter()
    with _leaving_things_as_they_were(arguments):
        call, _ = _first_call(f, arguments, waiter)
        timer = CallTimer(cast(Any, waiter), call, arguments.preparations)
        timing, compiled = warm_up(timer, _ALONE), compilations()
        end = time.perf_counter() + _LONGEST_SECONDS
        for turn in range(_TURNS_ALONE):
            if turn < _FEWEST_TURNS or time.perf_counter() < end:
                timing.extend(take_block(timer, _ALONE, timing.number, timing.host_seconds))
    found = estimate([math.log(median(turn)) for turn in timing.turns])
    assert found
    notes = (*timing.clock_notes, *timing.notes, *[RECOMPILED] * (compilations() > compiled))
    return Measured(found.ratio, found.low, found.high, notes, timing.device_time, timing.host_time)


def compare(
    f: Function,
    g: Function,
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    threshold: float = 0.05,
    rtol: float | None = None,
    atol: float | None = None,
) -> Compared:
    """Whether `g` gives what `f` does, and how their times differ. A change within `threshold` is none."""
    if not 0 < threshold < 1:
        raise ValueError(f"threshold is {threshold}; give a fraction, such as 0.05 for 5%")
    arguments, waiter, notes = Arguments(args, kwargs, arrays_shared_by(f, g)), Waiter(), []
    with _leaving_things_as_they_were(arguments):
        # g goes first, or it could pass by leaving f's result in a buffer that they share.
        (second, actual), (first, expected) = (_first_call(each, arguments, waiter) for each in (g, f))
        if expected.get("result", True) is not None:
            arguments.forget_the_shared(actual, expected)
        untouched = {path: on_host(arguments.original(path)) for path in arguments.changed}
        actual, expected = untouched | actual, untouched | expected
        differences = {} if f is g else disagreements(expected, actual, rtol, atol, waiter.has_events)
        for _ in range(_TRIES_FOR_CHANCE):
            if differences:
                again = untouched | _first_call(f, arguments, waiter)[1]
                for varying in differences.keys() & disagreements(expected, again, rtol, atol).keys():
                    del differences[varying]
                    notes.append(
                        "the {1} of {0} went unchecked, since f does not agree with itself".format(*varying)
                    )
        wrong = next(iter(differences.values()), None)
        if not wrong and all(value is None for value in expected.values()):
            notes = ["the results were not compared, since f returns nothing and changes no argument"]
        watches = [CallTimer(cast(Any, waiter), call, arguments.preparations) for call in (first, second)]
        warmed, compiled = [warm_up(each, _IN_TURNS) for each in watches], compilations()
        evidence = Evidence(Case("g", 0), threshold)
        for _ in (rounds := Rounds({evidence.case: evidence})):
            evidence.add(*(Measurement(evidence.case, "ok", timing=each) for each in _block(watches, warmed)))
    (found,) = rounds.comparisons()
    assert found.ratio and found.low is not None and found.high and found.base_value and found.head_value
    return Compared(
        *("wrong" if wrong else found.verdict, found.ratio, found.low, found.high),
        *(
            wrong or (found.reason and found.reason.replace("pairs", "blocks of turns")),
            found.base_value,
            found.head_value,
        ),
        notes=(*notes, *found.notes, *[RECOMPILED] * (compilations() > compiled)),
        clocks=found.clocks,
    )


def _first_call(function: Function, arguments: Arguments, waiter: Waiter) -> tuple[Function, dict[str, Any]]:
    """The call to time, and what it gives: its result, and the arguments that it changes."""
    if not callable(function):
        raise TypeError(f"pass a function, such as `lambda: f(x)`, and not {type(function).__name__}")
    arguments.restore()
    call = partial(function, *arguments.args, **arguments.kwargs)
    result = waited_for(call())
    for _, leaf in leaves_of(result):
        if any(hasattr(type(leaf), each) for each in ("__await__", "__next__", "__anext__")):
            raise TypeError(f"the function returns {type(leaf).__name__}, whose work a call does not do")
    waiter.notice([result, arguments.args, arguments.kwargs])
    waiter.sync()
    arguments.notice_changes()
    outcome = outcome_of(result) | {path: on_host(each) for path, each in arguments.values().items()}
    if is_lazy(result):
        return (lambda: waited_for(read_through(call()))), outcome
    return (lambda: waited_for(call())) if needs_a_wait(result) else call, outcome


def _block(watches: Sequence[CallTimer], warmed: Sequence[Timing]) -> list[Timing]:
    """The order is random, and reversed in every other turn, which cancels a drift."""
    numbers = [each.number for each in warmed]
    if max(numbers) <= 2 * min(numbers):  # near rivals are read in the same way
        numbers = [min(numbers)] * 2
    timings = [Timing(at, each.host_seconds) for each, at in zip(warmed, numbers, strict=True)]
    end, chance = time.perf_counter() + _BLOCK_SECONDS, random.Random()  # the caller's own may be seeded
    while not timings[0].host_blocks or time.perf_counter() < end:
        order = chance.sample(range(2), 2)
        for side in order + order[::-1]:
            timings[side].extend(
                take_block(watches[side], _IN_TURNS, numbers[side], warmed[side].host_seconds)
            )
    return timings


@contextmanager
def _leaving_things_as_they_were(arguments: Arguments) -> Iterator[None]:
    collects = gc.isenabled()
    try:
        yield
    finally:
        arguments.restore()
        (gc.enable if collects else gc.disable)()
